// Draws the view that the URL names, and keeps it up to date.

import { ask, forgetUnused } from './api.js';
import { h, show } from './dom.js';
import { clock, route, url } from './format.js';
import { grain } from './grain.js';
import { grains } from './grains.js';
import { interfaces } from './interfaces.js';
import { overview, silos } from './overview.js';
import { problems } from './problems.js';
import { letters, queues } from './queues.js';
import { turns } from './turns.js';
import { grainName, note, text } from './widgets.js';

const TABS = new Map([
  ['', ['Overview', overview]],
  ['silos', ['Silos', silos]],
  ['interfaces', ['Interfaces', interfaces]],
  ['turns', ['Turns', turns]],
  ['grains', ['Grains', grains]],
  ['queues', ['Queues', queues]],
  ['letters', ['Dead letters', letters]],
]);
const [header, connection, main] = ['header', '#connection', 'main'].map((it) => document.querySelector(it));

let sample;
let isServerLost = false;
let shownPage;

function viewOf({ view, query }) {
  if (view === 'grain') return [grainName({ interface: '', key: '', ...query }), grain];
  return TABS.get(view) ?? ['Not found', () => note('There is no such view.')];
}

function outage() {
  const since = sample?.at ? ` What is shown is from ${clock(sample.at)}.` : '';
  if (isServerLost) return h('p', {}, h('strong', {}, 'The dashboard’s process does not answer.'), ` Is “orleans dashboard” still running? Trying again.${since}`);
  return sample?.error ? h('p', {}, h('strong', {}, 'The connection to the cluster is lost: '), text(sample.error), `. Trying again.${since}`) : null;
}

function draw() {
  const [{ view, query }, focused] = [route(), document.activeElement];
  const [[title, content], lost] = [viewOf({ view, query }), outage()];
  const tab = ([name, [title]]) =>
    h('a', { href: url(name), 'aria-current': name === (view === 'grain' ? 'grains' : view) && 'page' }, title);
  show(header, h('strong', {}, 'Orleans ', h('bdi', { class: 'soft' }, sample?.name)), h('nav', {}, [...TABS].map(tab)));
  show(connection, lost);
  main.classList.toggle('stale', lost !== null);
  // Another view, or another grain, inherits no focus and no typed text.
  const page = view === 'grain' ? url(view, { interface: query.interface, key: query.key }) : view;
  show(main, h('div', { 'data-key': page }, h('h1', {}, text(title)), sample ? content(sample, query) : note('Loading…')));
  if (shownPage !== undefined && page !== shownPage) {
    main.focus({ preventScroll: true });
    scrollTo(0, 0);
  } else if (focused !== document.activeElement) {
    // A row that has changed its place has lost the focus.
    focused?.focus({ preventScroll: true });
  }
  shownPage = page;
  const wrong = lost ? '!' : sample && problems(sample).length;
  document.title = `${wrong ? `(${wrong}) ` : ''}${title} · Orleans`;
  forgetUnused();
}

async function follow() {
  try {
    [sample, isServerLost] = [await ask('sample', {}, 5000), false];
  } catch {
    isServerLost = true;
  }
  setTimeout(follow, Math.min(sample?.interval_ms ?? 1000, 2000));
  draw();
}

addEventListener('hashchange', draw);
addEventListener('redraw', draw);
follow();
