// Questions to the dashboard's own server.

const answers = new Map();

// A whole number that a double would round keeps its digits.
export const parseExactly = (text) =>
  JSON.parse(text, (_, value, { source } = {}) =>
    Number.isInteger(value) && !Number.isSafeInteger(value) && source ? JSON.rawJSON(source) : value);

export async function ask(name, question = {}, patience = 60_000) {
  const response = await fetch(`api/${name}`, {
    method: 'POST',
    headers: { 'content-type': 'application/json' },
    body: JSON.stringify(question),
    signal: AbortSignal.timeout(patience),
  });
  const text = await response.text();
  if (response.ok) return parseExactly(text);
  const isProblem = response.headers.get('content-type') === 'application/problem+json';
  throw new Error(isProblem ? JSON.parse(text).detail : text);
}

// The last answer, as `{ value }` or `{ error }`, or `{}` before the first. It never waits: it asks
// again once the answer is older than `seconds`, and has the page drawn when the next comes.
export function latest(name, question, seconds) {
  const id = JSON.stringify([name, question]);
  const known = answers.get(id) ?? { at: -Infinity, answer: {} };
  answers.set(id, known);
  known.isUsed = true;
  if (!known.isAsking && performance.now() - known.at > seconds * 1000) {
    const at = (known.at = performance.now());
    known.isAsking = true;
    ask(name, question).then((value) => ({ value }), (error) => ({ error: error.message })).then((answer) => {
      Object.assign(known, { answer, isAsking: false, at: known.at === at ? performance.now() : known.at });
      redraw();
    });
  }
  return known.answer;
}

export const redraw = () => dispatchEvent(new Event('redraw'));

// After a change, no answer is fresh.
export function expire() {
  for (const known of answers.values()) known.at = -Infinity;
  redraw();
}

// Drops the answers that nothing has read since the last call.
export function forgetUnused() {
  for (const [id, known] of answers) {
    if (!known.isUsed) answers.delete(id);
    known.isUsed = false;
  }
}

export const interfaces = () => latest('interfaces', {}, 10);
export const describe = (name) => interfaces().value?.find((it) => it.name === name);
