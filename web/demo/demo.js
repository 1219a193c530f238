import { Connection } from "/rowcast/connection.js";
import { adminToken, badge, byId, make, plot } from "/rowcast/dom.js";
import { watchTable } from "/rowcast/live.js";

/** @typedef {{ symbol: string, name: string, cents: number, opening: number }} Stock */
/** @typedef {{ seat: string, passenger: string | null }} Seat */
/** @import { LiveTable } from "/rowcast/live.js" */

adminToken();
const me = sessionStorage.getItem("name") ?? `Guest ${1000 + Math.floor(Math.random() * 9000)}`;
sessionStorage.setItem("name", me);

const live = new Connection("/hubs/live");
const hub = new Connection("/hubs/demo");

/** @type {Map<string, number[]>} */
const prices = new Map();

/** @param {LiveTable<Stock>} stocks */
function showStocks(stocks) {
  byId("state").replaceChildren(stocks.live ? badge("live", "good") : badge("reconnecting", "warn"));
  const sorted = [...stocks.rows.values()].sort((left, right) => (left.symbol < right.symbol ? -1 : 1));
  byId("stocks").replaceChildren(...sorted.map(({ symbol, name, cents, opening }) => {
    const past = prices.get(symbol) ?? [opening];
    if (past.at(-1) !== cents) prices.set(symbol, [...past, cents].slice(-30));
    const gain = (cents / opening - 1) * 100;
    return make("tr", {},
      make("td", {}, make("strong", {}, symbol), make("small", { className: "soft" }, name)),
      make("td", {}, plot(prices.get(symbol) ?? past, Math.max(past.length + 1, 8))),
      make("td", {}, (cents / 100).toFixed(2), make("small", { className: gain < 0 ? "bad" : "good" }, `${gain < 0 ? "" : "+"}${gain.toFixed(2)}%`)));
  }));
}

/** @type {Map<string, HTMLButtonElement>} */
const buttons = new Map();

/** @param {string} seat */
async function choose(seat) {
  const mine = buttons.get(seat)?.className === "mine";
  const done = await hub.invoke(mine ? "Release" : "Book", seat, me).catch(() => null);
  const news = mine ? `Seat ${seat} is free again.` : `Seat ${seat} is yours, ${me}.`;
  byId("booking").textContent = done ? news : done === null ? "The server is away. Try again." : `Seat ${seat} is taken.`;
}

for (let row = 1; row <= 9; row++) {
  for (const letter of "ABC DEF") {
    const seat = row + letter;
    if (letter !== " ") buttons.set(seat, make("button", { id: `seat-${seat}`, onclick: () => choose(seat) }, seat));
    byId("seats").append(buttons.get(seat) ?? make("span", {}, String(row)));
  }
}

/** @param {LiveTable<Seat>} seats */
function showSeats(seats) {
  for (const [seat, button] of buttons) {
    const passenger = seats.rows.get(seat)?.passenger;
    button.className = passenger === null ? "" : passenger === me ? "mine" : "taken";
    button.title = passenger ?? "Free";
  }
}

watchTable(live, "stocks", { onchange: showStocks });
watchTable(live, "seats", { onchange: showSeats });

hub.on("command", (/** @type {string} */ command) => (byId("command").textContent = command));
hub.on("said", (/** @type {string} */ name, /** @type {string} */ text) => {
  const messages = byId("messages");
  messages.append(make("li", { className: name === me ? "mine" : "" }, make("small", {}, name), text));
  if (messages.children.length > 200) messages.firstChild?.remove();
  messages.scrollTop = messages.scrollHeight;
});

byId("say").onsubmit = (event) => {
  event.preventDefault();
  const input = byId("text", HTMLInputElement);
  const text = input.value;
  input.value = "";
  hub.invoke("Say", me, text).catch(() => (input.value ||= text));
};
