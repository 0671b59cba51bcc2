// What the views are made of.

import { ask, expire } from './api.js';
import { h, show } from './dom.js';
import { route, typedKey, url } from './format.js';

// Users' text, which must not reorder what stands around it.
export const text = (value) => h('bdi', {}, value);
export const json = (value) => h('pre', {}, JSON.stringify(value, null, 2));
export const note = (...words) => h('p', { class: 'card soft' }, words);
export const failure = (why) => h('p', { class: 'card bad' }, text(why));
export const tone = (name, words) => h('span', { class: name }, words);
export const section = (title, ...content) => h('section', { 'data-key': title }, h('h2', {}, text(title)), content);
export const button = (label, onclick, tone) => h('button', { type: 'button', class: tone, onclick }, label);
export const buttons = (...all) => h('div', { class: 'buttons' }, all);
export const grainName = (grain) => `${grain.interface}/${typedKey(grain.interface, grain.key)}`;

export const grainLink = (grain) =>
  h('a', { href: url('grain', { interface: grain.interface, key: grain.key }) }, text(grainName(grain)));

// Draws what `latest` gives.
export function loaded({ value, error }, draw) {
  if (error !== undefined) return failure(error);
  return value === undefined ? note('Loading…') : draw(value);
}

// A column has a `title`, a `value` of each row, and perhaps a `format` that makes it a number or a
// `cell` that draws it. With `sortedBy`, its heading sorts by it, and the order is in the URL.
// With `stacks`, each row is a block on a narrow screen.
export function table(columns, rows, { empty, sortedBy, key, stacks } = {}) {
  if (!rows.length) return note(empty);
  const { view, query } = route();
  const sorted = sortedBy && columns.find((it) => it.title === (query.sort ?? sortedBy));
  const isUp = (query.order ?? (sorted?.format ? 'down' : 'up')) === 'up';
  if (sorted) {
    const of = (row) => sorted.value(row) ?? -1;
    rows = rows.toSorted((a, b) => ((of(a) > of(b)) - (of(a) < of(b))) * (isUp ? 1 : -1));
  }
  const heading = (column) => {
    const isSorted = column === sorted;
    const order = (isSorted ? !isUp : !column.format) ? 'up' : 'down';
    const link = h('a', { href: url(view, { ...query, sort: column.title, order }) }, column.title, isSorted && (isUp ? ' ↑' : ' ↓'));
    const attributes = { scope: 'col', class: column.format && 'number', 'aria-sort': isSorted && (isUp ? 'ascending' : 'descending') };
    return h('th', attributes, sortedBy ? link : column.title);
  };
  const cell = (row) => ({ title, value, format = null, cell }) =>
    h('td', { class: format && 'number', 'data-title': title }, cell ? cell(row) : (format ?? text)(value(row) ?? (format ? null : '')));
  const line = (row) => h('tr', { 'data-key': key?.(row) }, columns.map(cell(row)));
  return h('div', { class: stacks ? 'table stacks' : 'table' },
    h('table', {}, h('thead', {}, h('tr', {}, columns.map(heading))), h('tbody', {}, rows.map(line))));
}

function confirmed(title, explanation, verb) {
  const answer = (value) => () => dialog.close(value);
  const dialog = h('dialog', { 'aria-labelledby': 'question' },
    h('h2', { id: 'question' }, title),
    h('p', {}, explanation),
    buttons(button('Cancel', answer('')), button(verb, answer('yes'), 'bad')));
  document.body.append(dialog);
  dialog.showModal();
  return new Promise((resolve) => dialog.addEventListener('close', () => {
    dialog.remove();
    resolve(dialog.returnValue === 'yes');
  }));
}

function report(tone, words) {
  const place = document.querySelector('#outcome');
  show(place, h('p', { class: `card ${tone}` }, text(words), ' ', button('Close', () => show(place))));
}

// A button that changes the cluster. It asks first if there is a `warning`.
export function action(verb, subject, { warning, path, question, done }) {
  return button(verb, async () => {
    if (warning && !(await confirmed([`${verb} `, text(subject), '?'], warning, verb))) return;
    report('warn', `${verb} ${subject}: under way…`);
    await ask(path, question).then(
      (answer) => report('good', done(answer)),
      (error) => report('bad', `${verb} ${subject}: ${error.message}`));
    expire();
  }, warning && 'bad');
}

export function evict(grain, force) {
  return action(force ? 'Force out' : 'Evict', grainName(grain), {
    warning: force
      ? 'Its running turns are cut short, and fail with an unknown outcome. Queued calls get a fresh instance.'
      : 'It deactivates once its running turns have ended. Its stored state is kept.',
    path: 'evict',
    question: { interface: grain.interface, key: grain.key, force },
    done: (wasActive) => (wasActive ? `Evicted ${grainName(grain)}.` : `${grainName(grain)} was not active.`),
  });
}

export function letterButtons(grain, id) {
  const change = (verb, done, warning) => action(verb, `letter ${id} of ${grainName(grain)}`, {
    warning,
    path: 'letter',
    question: { interface: grain.interface, key: grain.key, id, retry: !warning },
    done: () => `Letter ${id} ${done}.`,
  });
  return buttons(change('Retry', 'is back in its inbox'), change('Discard', 'is discarded', 'The post is deleted, and never takes effect.'));
}
