// Running turns, and the chain that each waits on.

import { h } from './dom.js';
import { count, duration } from './format.js';
import { evict, failure, grainLink, table, text, tone } from './widgets.js';

const ENDS = {
  io: () => 'the store, a timer or IO',
  thread: () => tone('bad', 'nothing: it holds its thread'),
  cycle: () => tone('bad', 'a deadlock: the chain leads back to itself'),
  unknown: () => 'a reply that is on its way',
};

const call = (it) => [grainLink(it), text(`.${it.method}`)];

export function turnTable(turns, stuckSeconds) {
  const age = (it) => (it.age_seconds >= stuckSeconds ? tone('bad', duration(it.age_seconds)) : duration(it.age_seconds));
  const chain = (it) => [...it.chain.map(call), ENDS[it.waits_for]()].map((step) => h('li', {}, step));
  return table([
    { title: 'Turn', cell: call },
    { title: 'Age', format: duration, cell: age },
    { title: 'Waits for', cell: (it) => h('ol', { class: 'chain' }, chain(it)) },
    { title: 'Queued', value: (it) => it.queued, format: count },
    { title: 'Silo', value: (it) => it.silo },
    { title: 'Cure', cell: (it) => evict(it, true) },
  ], turns, { stacks: true, empty: 'No turn is running.', key: (it) => `${it.interface}/${it.key}` });
}

export const turns = (sample) => (sample.denied ? failure(sample.denied) : turnTable(sample.turns, sample.stuck_seconds));
