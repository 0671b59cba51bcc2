// The work that waits in the store: posts, topics, reminders and dead letters.

import { latest } from './api.js';
import { h } from './dom.js';
import { count, counted, date, duration, seconds, url } from './format.js';
import { failure, grainLink, letterButtons, loaded, note, section, table, tone } from './widgets.js';

export function queues({ backlog, denied }) {
  if (denied) return failure(denied);
  const number = (title, field) => ({ title, value: ([, it]) => it[field], format: count });
  return [
    section('Posts', table([
      { title: 'Interface', value: ([name]) => name },
      number('Waiting', 'waiting'),
      { title: 'Oldest', value: ([, it]) => (it.waiting ? seconds(it.oldest) : null), format: duration },
      number('Delayed', 'delayed'),
      { ...number('Dead', 'dead'), cell: ([, it]) => (it.dead ? h('a', { href: url('letters') }, count(it.dead)) : '0') },
    ], Object.entries(backlog.posts), { empty: 'No interface takes posts.' })),
    section('Subscribers’ lag', table([
      { title: 'Topic', value: ([name]) => name },
      { title: 'Most events behind', value: ([, lag]) => lag, format: count },
    ], Object.entries(backlog.lags), { empty: 'No topic has an active stream.' })),
    section('Failing and next reminders', loaded(latest('reminders', {}, 5), (all) => table([
      { title: 'Grain', cell: grainLink },
      { title: 'Name', value: (it) => it.name },
      { title: 'Due', value: (it) => date(it.due) },
      { title: 'Failures in a row', format: count, cell: (it) => (it.failures ? tone('bad', count(it.failures)) : '0') },
    ], all, { empty: 'There is no reminder.', key: (it) => JSON.stringify([it.interface, it.key, it.name]) }))),
  ];
}

export function letters({ backlog, denied }) {
  if (denied) return failure(denied);
  const troubled = Object.entries(backlog.posts).filter(([, it]) => it.dead);
  if (!troubled.length) return note('There is no dead letter.');
  return troubled.map(([name, { dead }]) => section(name, loaded(latest('letters', { interface: name }, 2), (page) => [
    table([
      { title: 'Letter', value: (it) => String(it.id) },
      { title: 'Grain', cell: grainLink },
      { title: 'Method', value: (it) => it.method },
      { title: 'Why it failed', value: (it) => it.error },
      { title: 'Cure', cell: (it) => letterButtons(it, it.id) },
    ], page, { stacks: true, empty: 'There is no dead letter.', key: (it) => it.id }),
    page.length >= 100 && dead > page.length && note(`These are the first of ${counted(dead, 'letter')}.`),
  ])));
}
