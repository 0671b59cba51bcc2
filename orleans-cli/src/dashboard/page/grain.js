// One grain: its turns, what is stored of it, and a form that calls it.

import { ask, describe, expire, latest, parseExactly, redraw } from './api.js';
import { h } from './dom.js';
import { bytes, count, counted, date, url } from './format.js';
import { turnTable } from './turns.js';
import { action, buttons, evict, failure, grainName, json, letterButtons, loaded, note, section, table, text, tone } from './widgets.js';

// The last call from the form: its address, and a function that draws what came of it.
let lastCall = {};

const content = (it) => ('error' in it ? tone('bad', text(it.error)) : json(it.value));

const values = (title, all) => table([
  { title, value: (it) => it.name },
  { title: 'Value', cell: content },
  { title: 'Version', value: (it) => it.version, format: count },
  { title: 'Size', value: (it) => it.bytes, format: bytes },
], all, { empty: 'Its entries did not fit in the answer.', key: (it) => it.name });

function stored(grain, state) {
  const cut = (what) => note(`Only the first ${what} are shown.`);
  const parts = [
    state.values.length > 0 && section('Values', values('Name', state.values)),
    ...state.collections.map((it) => section(`Collection ${it.name}`, values('Key', it.entries), it.has_more && cut('entries'))),
    state.reminders.length > 0 && section('Reminders', table([
      { title: 'Name', value: (it) => it.name },
      { title: 'Due', value: (it) => date(it.due_unix_ms) },
    ], state.reminders)),
    state.posts.length > 0 && section('Posts', table([
      { title: 'Post', value: (it) => String(it.id) },
      { title: 'Method', value: (it) => it.method },
      { title: 'Arguments', cell: (it) => it.arguments && content(it.arguments) },
      { title: 'Due', value: (it) => date(it.due_unix_ms) },
      { title: 'Last error', value: (it) => it.error },
      { title: 'Status', cell: (it) => (it.status === 'dead' ? [tone('bad', 'dead'), letterButtons(grain, it.id)] : it.status) },
    ], state.posts, { stacks: true, key: (it) => it.id })),
    state.has_more && cut('of some lists'),
  ];
  return parts.some(Boolean) ? parts : note('Nothing is stored of this grain.');
}

// Puts the fields together as text, so that no number is rounded.
function argumentsOf(method, form) {
  const given = method.arguments.map(({ name }) => [name, form.elements.namedItem(`.${name}`).value.trim()]);
  const members = given.filter(([, value]) => value).map(([name, value]) => {
    try {
      JSON.parse(value);
    } catch {
      throw new Error(`${name} is not JSON. Text needs double quotes.`);
    }
    return `${JSON.stringify(name)}:${value}`;
  });
  return `{${members.join(',')}}`;
}

function result({ value, app, items }) {
  if (app !== undefined) return h('div', { class: 'card bad' }, 'The method gave its own error:', json(parseExactly(app)));
  const heading = items ? `The stream gave ${counted(items.length, 'item')} at first:` : 'It gave:';
  return h('div', { class: 'card good' }, heading, (items ?? [value]).map((it) => json(parseExactly(it))));
}

function callForm(grain, methods, query) {
  const method = methods.find((it) => it.name === query.method) ?? methods[0];
  const address = url('grain', { ...grain, method: method.name });
  const submit = async (event) => {
    event.preventDefault();
    if (lastCall.address === address && lastCall.isUnderWay) return;
    const call = (lastCall = { address, isUnderWay: true, draw: () => note('Calling…') });
    try {
      const answer = ask('call', { ...grain, method: method.name, arguments: argumentsOf(method, event.currentTarget) });
      redraw();
      call.draw = result.bind(null, await answer);
    } catch (error) {
      call.draw = () => failure(error.message);
    }
    call.isUnderWay = false;
    expire();
  };
  const choose = (event) => location.replace(url('grain', { ...grain, method: event.currentTarget.value }));
  const option = (it) => h('option', { value: it.name, selected: it === method }, it.name);
  const field = ({ name, type }) => h('label', { class: 'wide', 'data-key': `${method.name}.${name}` },
    text(`${name}: ${type}, as JSON`), h('textarea', { name: `.${name}`, rows: 1, spellcheck: 'false', autocapitalize: 'off' }));
  return [
    h('form', { class: 'card', onsubmit: submit },
      h('label', {}, 'Method', h('select', { name: 'method', onchange: choose }, methods.map(option))),
      h('p', { class: 'soft' }, 'returns ', h('code', {}, method.returns)),
      method.arguments.map(field),
      h('div', { class: 'wide' }, h('button', {}, 'Call'))),
    h('div', { id: 'result', role: 'status' }, lastCall.address === address && lastCall.draw()),
  ];
}

export function grain(sample, query) {
  const grain = { interface: query.interface ?? '', key: query.key ?? '' };
  const turns = sample.turns.filter((it) => it.interface === grain.interface && it.key === grain.key);
  const methods = describe(grain.interface)?.methods ?? [];
  const purge = action('Purge', grainName(grain), {
    warning: 'Its values, collections, reminders and waiting posts are deleted. This can’t be undone.',
    path: 'purge',
    question: grain,
    done: (rows) => `Purged ${grainName(grain)}, and deleted ${counted(rows, 'row')}.`,
  });
  return [
    buttons(evict(grain, false), evict(grain, true), purge),
    turns.length > 0 && section('Running turns', turnTable(turns, sample.stuck_seconds)),
    h('div', { 'data-key': 'stored', class: 'stored' }, loaded(latest('state', grain, 2), (state) => stored(grain, state))),
    methods.length > 0 && section('Call it', callForm(grain, methods, query)),
  ];
}
