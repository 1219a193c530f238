/**
 * A small client for a hub, over a WebSocket with JSON, for pages that have no bundler. It connects at once, and again
 * whenever it is cut off. For other transports, use @microsoft/signalr in its place.
 */

/** @typedef {{ next(item: any): void, error(error: unknown): void, complete(result?: unknown): void }} Observer */

/**
 * @typedef {object} Message
 * @property {number} [type]
 * @property {string} [invocationId]
 * @property {string} [target]
 * @property {unknown[]} [arguments]
 * @property {unknown} [item]
 * @property {unknown} [result]
 * @property {string} [error]
 * @property {boolean} [allowReconnect]
 */

const separator = "\x1e";
const Type = { invocation: 1, item: 2, completion: 3, stream: 4, cancel: 5, ping: 6, close: 7 };

/**
 * A handler that throws must not cost the messages after it.
 * @param {() => void} step
 */
function guarded(step) {
  try {
    step();
  } catch (error) {
    reportError(error);
  }
}

export class Connection {
  /** @type {"Connecting" | "Connected" | "Disconnected"} */
  state = "Connecting";

  #url;
  #accessToken;
  /** @type {WebSocket | undefined} */
  #socket;
  /** @type {Map<string, (...values: any[]) => void>} */
  #handlers = new Map();
  /** @type {Map<string, Observer>} */
  #calls = new Map();
  #lastId = 0;
  #failures = 0;

  /**
   * @param {string} url Such as "/hubs/live".
   * @param {{ accessToken?: () => string | Promise<string> }} [options] The token is asked for at each attempt.
   */
  constructor(url, { accessToken } = {}) {
    this.#url = new URL(url, location.href);
    this.#url.protocol = this.#url.protocol.replace("http", "ws");
    this.#accessToken = accessToken;
    this.#connect();
  }

  /**
   * @param {string} method
   * @param {(...values: any[]) => void} handler
   */
  on(method, handler) {
    this.#handlers.set(method.toLowerCase(), handler);
  }

  /**
   * @param {string} method
   * @param {unknown[]} values
   * @returns {Promise<unknown>}
   */
  invoke(method, ...values) {
    return new Promise((complete, error) => this.#call(Type.invocation, method, values, { next() {}, error, complete }));
  }

  /**
   * @param {string} method
   * @param {unknown[]} values
   */
  stream(method, ...values) {
    return {
      /** @param {Observer} observer */
      subscribe: (observer) => {
        const invocationId = this.#call(Type.stream, method, values, observer);
        return { dispose: () => void (this.#calls.delete(invocationId) && this.#send({ type: Type.cancel, invocationId })) };
      },
    };
  }

  stop() {
    this.state = "Disconnected";
    this.#socket?.close();
  }

  /**
   * @param {number} type
   * @param {string} target
   * @param {unknown[]} values
   * @param {Observer} observer
   */
  #call(type, target, values, observer) {
    const invocationId = String(++this.#lastId);
    if (this.state === "Connected") {
      this.#calls.set(invocationId, observer);
      this.#send({ type, invocationId, target, arguments: values });
    } else {
      queueMicrotask(() => observer.error(new Error("Not connected.")));
    }
    return invocationId;
  }

  /** @param {object} message */
  #send(message) {
    if (this.#socket?.readyState === WebSocket.OPEN) this.#socket.send(JSON.stringify(message) + separator);
  }

  #connect() {
    Promise.resolve()
      .then(this.#accessToken)
      .then((token) => this.state === "Disconnected" || this.#open(token))
      .catch(() => this.#lose());
  }

  /** @param {string | undefined} token */
  #open(token) {
    if (token) this.#url.searchParams.set("access_token", token);
    const socket = (this.#socket = new WebSocket(this.#url));
    let heardAt = Date.now();
    const end = () => {
      clearInterval(watchdog);
      socket.onclose = socket.onmessage = null;
      socket.close();
      this.#lose();
    };
    // It sends no pings, as the server would then expect them, and a hidden tab's timers may be a minute apart.
    const watchdog = setInterval(() => Date.now() - heardAt > 40000 && end(), 5000);
    socket.onopen = () => this.#send({ protocol: "json", version: 1 });
    socket.onclose = end;
    socket.onmessage = ({ data }) => {
      heardAt = Date.now();
      for (const text of String(data).split(separator).slice(0, -1)) guarded(() => this.#take(JSON.parse(text)));
    };
  }

  #lose() {
    if (this.state !== "Disconnected") {
      this.state = "Connecting";
      setTimeout(() => this.#connect(), Math.min(200 * 2 ** this.#failures++, 5000) * (0.5 + Math.random()));
    }
    const calls = [...this.#calls.values()];
    this.#calls.clear();
    for (const call of calls) guarded(() => call.error(new Error("The connection was lost.")));
  }

  /** @param {Message} message */
  #take(message) {
    const { type, invocationId = "", error } = message;
    const call = this.#calls.get(invocationId);
    if (type === undefined && !error) {
      this.state = "Connected";
      this.#failures = 0;
    } else if (type === Type.invocation) {
      this.#handlers.get(String(message.target).toLowerCase())?.(...(message.arguments ?? []));
    } else if (type === Type.item) {
      call?.next(message.item);
    } else if (type === Type.completion && this.#calls.delete(invocationId)) {
      if (error) call?.error(new Error(error));
      else call?.complete(message.result);
    } else if (type === Type.close && !message.allowReconnect) {
      this.stop();
    }
  }
}
