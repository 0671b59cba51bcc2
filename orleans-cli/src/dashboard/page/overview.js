// The overview, and the silos.

import { interfaces } from './api.js';
import { h } from './dom.js';
import { bytes, clock, count, counted, duration, rate, siloName, sum, url } from './format.js';
import { plot } from './plot.js';
import { problems } from './problems.js';
import { note, section, table, text, tone } from './widgets.js';

const PLOTS = [
  { title: 'Calls/s', field: 'calls_per_s', format: rate },
  { title: 'Errors/s', field: 'errors_per_s', format: rate, tone: 'bad' },
  { title: 'Mean latency', field: 'mean_seconds', format: duration },
  { title: 'Work items/s', field: 'work_items_per_s', format: rate },
  { title: 'Lock contentions/s', field: 'lock_contentions_per_s', format: rate },
  { title: 'Memory', field: 'resident_bytes', format: bytes },
];
const TONES = { ready: 'good', unreachable: 'bad', paused: 'bad' };

const SILO_COLUMNS = [
  { title: 'Silo', value: siloName },
  { title: 'Standing', cell: (it) => [tone(TONES[it.state] ?? 'warn', it.state), it.error && [': ', text(it.error)]] },
  { title: 'Shards', value: (it) => sum(Object.values(it.shards)), format: count },
  { title: 'Activations', value: (it) => it.activations, format: count },
  { title: 'Memory', value: (it) => it.resident_bytes, format: bytes },
  { title: 'Up', value: (it) => it.uptime_seconds, format: duration },
];

function standing(sample) {
  const found = problems(sample);
  if (found.length) {
    return h('ul', { class: 'problems' }, found.map(([tone, ...words]) => h('li', { class: `card ${tone}` }, words)));
  }
  const ready = `${counted(sample.silos.length, 'silo is', 'silos are')} ready`;
  if (sample.error) return note('Nothing was wrong at the last sample.');
  if (interfaces().value?.length === 0) return note(`${ready}, but the cluster hosts no interface.`);
  const isEmpty = !sample.frame.activations && sample.frame.methods.every((it) => !it.calls);
  return h('p', { class: 'card good' }, isEmpty
    ? [`${ready}, and no grain is active. `, h('a', { href: url('grains') }, 'Find a stored grain, or call one'), '.']
    : `Nothing is wrong. ${ready}, with ${counted(sample.frame.activations, 'active grain')}.`);
}

export const overview = (sample) => [
  standing(sample),
  sample.denied && note('Turns, backlogs and grains are hidden: ', text(sample.denied)),
  section('Over time', h('div', { class: 'plots' }, PLOTS.map((it) => plot(sample.history, it, sample.interval_ms)))),
  section('Silos', table(SILO_COLUMNS, sample.silos, { empty: 'No silo has answered yet.' })),
];

export function silos({ silos, gone }) {
  const budget = { title: 'Network budget', cell: (it) => it.network_bytes?.map(bytes).join(' of ') ?? '–' };
  const names = [...new Set(silos.flatMap((silo) => Object.keys(silo.shards)))].sort();
  const shards = silos.map((silo) => ({ title: siloName(silo), value: (name) => silo.shards[name], format: count }));
  const goneColumns = [SILO_COLUMNS[0], { title: 'Last standing', value: (it) => it.state }, { title: 'Gone since', value: (it) => clock(it.at) }];
  return [
    table([...SILO_COLUMNS, budget], silos, { empty: 'No silo has answered yet.' }),
    gone.length > 0 && section('No longer members', table(goneColumns, gone.toReversed())),
    section('Shards', table([{ title: 'Interface', value: (name) => name }, ...shards], names, { empty: 'The cluster hosts no interface.' })),
  ];
}
