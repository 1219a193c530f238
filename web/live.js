/**
 * Keeps a Map equal to a live table's rows, through disconnections and resets.
 *
 *   const orders = watchTable(connection, "orders", { where: "total > 100", onchange: render });
 */

/** @typedef {Record<string, unknown>} Row */

/**
 * @template R
 * @typedef {{ op: "insert" | "update" | "delete", key: Row, old: R | null, new: R | null }} Change
 */

/**
 * @template R
 * @typedef {{ token: string } & ({ type: "reset", key: string[] } | { type: "rows", rows: R[] } | { type: "live" }
 *   | { type: "changes", changes: Change<R>[] })} Batch
 */

/**
 * What is needed of a connection to /hubs/live. A HubConnection of @microsoft/signalr has it.
 * @typedef {object} Streams
 * @property {string} state
 * @property {(method: string, ...values: unknown[]) => {
 *   subscribe(observer: { next(item: any): void, error(error: unknown): void, complete(): void }): { dispose(): void }
 * }} stream
 */

/**
 * @template {Row} R
 * @typedef {object} Options
 * @property {string} [where] A filter on the exposed columns.
 * @property {Record<string, string | number | boolean>} [parameters] The values of its `:names`.
 * @property {(table: LiveTable<R>, changes: Change<R>[]) => void} [onchange] Called when the rows or `live` have
 *   changed. With no changes, look at all rows again.
 * @property {(error: unknown) => void} [onerror] Told why the server refused. It is asked again later all the same.
 */

/** @template {Row} R */
export class LiveTable {
  /**
   * By the key's value; for a key of several columns, by the JSON array of their values.
   * @type {Map<unknown, R>}
   */
  rows = new Map();
  /** False while the rows may be out of date. */
  live = false;

  #connection;
  #name;
  #options;
  /** @type {string[]} */
  #key = [];
  /** After a reset the rows gather here, so that `rows` is never half a table. */
  #gathered = this.rows;
  #token = "";
  #failures = 0;
  #cancel = () => {};

  /**
   * @param {Streams} connection
   * @param {string} name
   * @param {Options<R>} options
   */
  constructor(connection, name, options) {
    this.#connection = connection;
    this.#name = name;
    this.#options = options;
    this.#subscribe();
  }

  close() {
    this.#cancel();
    this.live = false;
  }

  #subscribe() {
    if (this.#connection.state !== "Connected") return this.#subscribeIn(100);
    const { where, parameters } = this.#options;
    let closed = false;
    /** @param {unknown} [error] */
    const end = (error) => closed || this.#lose(error);
    const subscription = this.#connection
      .stream("Watch", this.#name, { where: where ?? null, parameters: parameters ?? null, after: this.#token })
      .subscribe({ next: (batch) => closed || this.#take(batch), error: end, complete: end });
    this.#cancel = () => {
      closed = true;
      subscription.dispose();
    };
  }

  /** @param {number} milliseconds */
  #subscribeIn(milliseconds) {
    const timer = setTimeout(() => this.#subscribe(), milliseconds);
    this.#cancel = () => clearTimeout(timer);
  }

  /** @param {unknown} error */
  #lose(error) {
    const wasLive = this.live;
    this.live = false;
    this.#subscribeIn(Math.min(200 * 2 ** this.#failures++, 30000) * (0.5 + Math.random()));
    if (wasLive) this.#tell([]);
    if (String(error).includes("HubException")) (this.#options.onerror ?? console.error)(error);
  }

  /** @param {Row} row */
  #keyOf(row) {
    const values = this.#key.map((column) => row[column]);
    return values.length === 1 && typeof values[0] !== "object" ? values[0] : JSON.stringify(values);
  }

  /** @param {Batch<R>} batch */
  #take(batch) {
    const wasLive = this.live;
    this.#token = batch.token;
    if (batch.type === "reset") {
      this.#key = batch.key;
      this.#gathered = new Map();
      this.live = false;
    } else if (batch.type === "rows") {
      for (const row of batch.rows) this.#gathered.set(this.#keyOf(row), row);
    } else if (batch.type === "live") {
      this.#goLive();
    } else {
      for (const change of batch.changes) {
        if (change.new) this.#gathered.set(this.#keyOf(change.key), change.new);
        else this.#gathered.delete(this.#keyOf(change.key));
      }
    }
    const changes = batch.type === "changes" && this.live ? batch.changes : [];
    if (this.live !== wasLive || changes.length > 0) this.#tell(changes);
  }

  /**
   * An exception would make the connection drop the batches that came with this one.
   * @param {Change<R>[]} changes
   */
  #tell(changes) {
    try {
      this.#options.onchange?.(this, changes);
    } catch (error) {
      console.error(error);
    }
  }

  #goLive() {
    if (this.#gathered !== this.rows) {
      this.rows.clear();
      for (const [key, row] of this.#gathered) this.rows.set(key, row);
      this.#gathered = this.rows;
    }
    this.live = true;
    this.#failures = 0;
  }
}

/**
 * The connection may be started before or after this.
 * @template {Row} R
 * @param {Streams} connection
 * @param {string} name
 * @param {Options<R>} [options]
 */
export const watchTable = (connection, name, options = {}) => new LiveTable(connection, name, options);
