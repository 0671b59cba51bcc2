// Interfaces, their methods, and the deepest mailboxes.

import { h } from './dom.js';
import { count, duration, rate, sum, url } from './format.js';
import { grainLink, section, table, text, tone } from './widgets.js';

const number = (title, field, format) => ({ title, value: (it) => it[field], format });
const INTERFACE = {
  title: 'Interface',
  value: (it) => it.interface,
  cell: (it) => h('a', { href: url('grains', { interface: it.interface }) }, text(it.interface)),
};
const TOTALS = [
  number('Calls/s', 'calls_per_s', rate),
  { ...number('Errors/s', 'errors_per_s', rate), cell: (it) => (it.errors_per_s ? tone('bad', rate(it.errors_per_s)) : '0') },
  number('Calls', 'calls', count),
  number('Errors', 'errors', count),
  number('Running', 'running', count),
];

function byInterface(methods) {
  return [...Map.groupBy(methods, (it) => it.interface)].map(([name, own]) => {
    const total = (field) => [field, sum(own.map((it) => it[field]))];
    return { interface: name, ...Object.fromEntries(['calls_per_s', 'errors_per_s', 'calls', 'errors', 'running'].map(total)) };
  });
}

export function interfaces({ frame: { methods, mailboxes } }) {
  const columns = [
    INTERFACE,
    { title: 'Method', value: (it) => it.method },
    ...TOTALS,
    { title: 'Oldest', value: (it) => (it.running ? it.oldest_seconds : null), format: duration },
    number('Mean', 'mean_seconds', duration),
  ];
  const options = { empty: 'The cluster hosts no interface.', sortedBy: 'Calls/s' };
  return [
    table([INTERFACE, ...TOTALS], byInterface(methods), { ...options, key: (it) => it.interface }),
    section('Methods', table(columns, methods, { ...options, key: (it) => `${it.interface}.${it.method}` })),
    section('Deepest mailboxes', table([{ title: 'Grain', cell: grainLink }, number('Waiting', 'depth', count)], mailboxes, {
      empty: 'No call waits in a mailbox.',
      key: (it) => `${it.interface}/${it.key}`,
    })),
  ];
}
