// Judges what readers received against what the database committed. It does no I/O, and knows nothing of rowcast's code.
// A change is { id, version, tag, at }: a row's versions count up by one, and `at` is when it was received.

const nameOf = ({ id, version, tag }) => `${id}.${version}.${tag}`;

/** How long before a fault a delivery may be repeated after it: cursors are saved a little later than they move. */
const unsavedMilliseconds = 3000;

/**
 * The faults in a durable reader's stream: `lost`, `phantom`, `order` and `duplicate`. `excuses` are the { from, to }
 * of the faults that allow duplicates.
 */
export function checkStream(received, committed, excuses) {
  const findings = [];
  const expected = new Set(committed.map(nameOf));
  const firstAt = new Map();
  const versions = new Map();
  for (const change of received) {
    const name = nameOf(change);
    if (!expected.has(name)) {
      findings.push(`phantom ${name}`);
    } else if (firstAt.has(name)) {
      const first = firstAt.get(name);
      if (!excuses.some(({ from, to }) => from <= change.at && first <= to + unsavedMilliseconds)) findings.push(`duplicate ${name}`);
    } else {
      if (change.version < versions.get(change.id)) findings.push(`order ${name}`);
      firstAt.set(name, change.at);
      versions.set(change.id, change.version);
    }
  }
  for (const name of expected) if (!firstAt.has(name)) findings.push(`lost ${name}`);
  return findings;
}

export function checkSameOrder(one, other) {
  const [left, right] = [one, other].map((stream) => [...new Set(stream.map(nameOf))]);
  const place = left.findIndex((name, index) => name !== right[index]);
  return place < 0 ? [] : [`order ${left[place]} against ${right[place]}`];
}

/** Follows one live subscription, which may neither skip nor repeat between resets. */
export class LiveChecker {
  findings = [];
  rows = new Map();
  resets = 0;
  #seen = [];

  constructor(tenant) {
    this.tenant = tenant;
  }

  take(batch) {
    if (batch.type === "reset") {
      this.rows = new Map();
      this.resets += 1;
    }
    for (const row of batch.rows ?? []) this.#keep(row);
    for (const change of batch.changes ?? []) {
      const { id } = change.key;
      if (change.old?.version !== this.rows.get(id)?.version) this.findings.push(`skip or repeat at ${JSON.stringify(change)}`);
      if (change.new) this.#keep(change.new);
      else this.rows.delete(id);
    }
  }

  #keep(row) {
    if (row.tenant !== this.tenant) this.findings.push(`another tenant's row ${nameOf(row)}`);
    this.rows.set(row.id, row);
    this.#seen.push(row);
  }

  equals(table) {
    const own = table.filter((row) => row.tenant === this.tenant);
    return own.length === this.rows.size && own.every((row) => this.rows.get(row.id)?.version === row.version);
  }

  finish(committed, table) {
    const expected = new Set(committed.map(nameOf));
    const phantoms = this.#seen.filter((row) => row.version > 0 && !expected.has(nameOf(row)));
    return [...this.findings, ...phantoms.map((row) => `phantom ${nameOf(row)}`), ...(this.equals(table) ? [] : ["rows differ from the table"])];
  }
}

/** Spoils a sound stream in three ways, and names each that the checker does not notice. */
export function unnoticedPlants(received, committed, excuses) {
  const seen = new Set();
  const stream = received.filter((change) => !seen.has(nameOf(change)) && seen.add(nameOf(change)));
  const middle = stream.length >> 1;
  const places = new Map();
  const later = stream.findIndex(({ id }, place) => places.has(id) || !places.set(id, place));
  const earlier = places.get(stream[later].id);
  const plants = [
    ["a skipped entry", "lost", stream.filter((_, place) => place !== middle)],
    ["a swap", "order", Object.assign([...stream], { [earlier]: stream[later], [later]: stream[earlier] })],
    ["a batch that was acknowledged and never handled", "lost", stream.filter(({ batch }) => batch !== stream[middle].batch)],
  ];
  const isNoticed = ([, kind, spoilt]) => checkStream(spoilt, committed, excuses).some((finding) => finding.startsWith(kind));
  return plants.filter((plant) => !isNoticed(plant)).map(([name]) => `the checker missed ${name}`);
}
