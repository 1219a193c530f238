/** What the console and the demo share. Nothing here reads a text as markup. */

/**
 * @template {keyof HTMLElementTagNameMap} T
 * @param {T} tag
 * @param {Partial<HTMLElementTagNameMap[T]>} [properties]
 * @param {(Node | string)[]} children
 */
export function make(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

/**
 * @template {HTMLElement} E
 * @param {string} id
 * @param {new () => E} [kind]
 * @returns {E}
 */
export function byId(id, kind) {
  const element = document.getElementById(id);
  if (!(element instanceof (kind ?? HTMLElement))) throw new Error(`The page lacks #${id}.`);
  return /** @type {E} */ (element);
}

/**
 * @param {string} text
 * @param {"good" | "bad" | "warn" | "plain"} tone
 */
export const badge = (text, tone) => make("span", { className: `badge ${tone}` }, text);

/**
 * A line through some values, as wide as `room` of them.
 * @param {number[]} values
 * @param {number} room
 * @param {number} [lowest] The value at the bottom edge.
 */
export function plot(values, room, lowest = Math.min(...values)) {
  const namespace = "http://www.w3.org/2000/svg";
  const span = Math.max(...values) - lowest || 1;
  const points = values.map((value, index) => `${index + room - values.length},${19 - ((value - lowest) / span) * 18}`);
  const line = document.createElementNS(namespace, "polyline");
  line.setAttribute("points", points.join(" "));
  const picture = document.createElementNS(namespace, "svg");
  picture.setAttribute("viewBox", `0 0 ${room - 1} 20`);
  picture.setAttribute("preserveAspectRatio", "none");
  picture.setAttribute("aria-hidden", "true");
  picture.classList.add("plot");
  picture.append(line);
  return picture;
}

/** The console's token. One in the address is taken out of it, and kept until the tab closes. */
export function adminToken() {
  const given = new URLSearchParams(location.hash.slice(1)).get("token");
  if (given) {
    sessionStorage.setItem("rowcast-token", given);
    history.replaceState(null, "", location.pathname);
  }
  return sessionStorage.getItem("rowcast-token") ?? "";
}
