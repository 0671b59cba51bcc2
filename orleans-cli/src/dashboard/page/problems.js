// What is wrong with the cluster, worst first, each with a link to its cause.

import { h } from './dom.js';
import { clock, counted, duration, rate, seconds, siloName, sum, url } from './format.js';
import { grainLink, grainName, text } from './widgets.js';

const DEEP_MAILBOX = 100;
const LATE_SECONDS = 60;
const FAR_BEHIND = 1000;
const MOST_OF_A_KIND = 3;

const link = (view, words) => h('a', { href: url(view) }, text(words));

export function problems(sample) {
  const all = [...ofSilos(sample), ...ofCalls(sample), ...ofQueues(sample.backlog)];
  return ['bad', 'warn'].flatMap((worst) => all.filter(([tone]) => tone === worst));
}

function* ofSilos({ silos, gone }) {
  for (const silo of silos) {
    const [name, [used, budget]] = [link('silos', `Silo ${siloName(silo)}`), silo.network_bytes ?? [0, 0]];
    if (silo.state === 'unreachable') yield ['bad', name, ' does not answer: ', text(silo.error)];
    else if (silo.error) yield ['bad', name, ' can’t use its store: ', text(silo.error)];
    else if (silo.state !== 'ready') yield [silo.state === 'paused' ? 'bad' : 'warn', name, ` is ${silo.state}.`];
    if (used > 0.8 * budget) yield ['warn', name, ` uses ${Math.round((100 * used) / budget)}% of its network budget.`];
  }
  for (const silo of gone.filter((it) => it.state !== 'draining').slice(-MOST_OF_A_KIND)) {
    yield ['warn', link('silos', `Silo ${siloName(silo)}`), ` stopped or was lost at ${clock(silo.at)}. Its grains move to the others.`];
  }
}

function* ofCalls({ turns, frame, stuck_seconds: least }) {
  const stuck = turns.filter((turn) => turn.age_seconds >= least);
  const [first] = stuck;
  if (first) {
    const cause = first.chain.at(-1);
    yield ['bad', link('turns', `${counted(stuck.length, 'turn is', 'turns are')} stuck`), '. The oldest, ',
      text(`${grainName(first)}.${first.method}`), `, has run for ${duration(first.age_seconds)}`,
      cause && [first.waits_for === 'cycle' ? ', in a deadlock with ' : ', and waits on ', grainLink(first.waits_for === 'cycle' ? first.chain[0] : cause)], '.'];
  }
  // Only operators see turns, but anyone sees how old a method's are.
  for (const it of frame.methods.filter((it) => !first && it.oldest_seconds >= least).slice(0, MOST_OF_A_KIND)) {
    yield ['bad', link('interfaces', `${it.interface}.${it.method}`), ` has run for ${duration(it.oldest_seconds)}.`];
  }
  const failing = frame.methods.filter((it) => it.errors_per_s > 0.01 * it.calls_per_s);
  for (const it of failing.toSorted((a, b) => b.errors_per_s - a.errors_per_s).slice(0, MOST_OF_A_KIND)) {
    const name = h('a', { href: url('interfaces', { sort: 'Errors/s' }) }, text(`${it.interface}.${it.method}`));
    yield ['warn', name, ` fails ${rate(it.errors_per_s)} times a second, in ${Math.round((100 * it.errors_per_s) / it.calls_per_s)}% of its calls.`];
  }
  for (const it of frame.mailboxes.filter((it) => it.depth >= DEEP_MAILBOX).slice(0, MOST_OF_A_KIND)) {
    yield ['warn', grainLink(it), ` has ${counted(it.depth, 'call')} in its mailbox.`];
  }
}

function* ofQueues({ posts, lags, failing_reminders: failing }) {
  const dead = sum(Object.values(posts).map((it) => it.dead));
  if (dead) yield ['warn', link('letters', counted(dead, 'dead letter')), ' to retry or discard.'];
  if (failing) yield ['warn', link('queues', `${counted(failing, 'reminder is', 'reminders are')} failing`), '.'];
  for (const [name, { oldest }] of Object.entries(posts)) {
    if (seconds(oldest) >= LATE_SECONDS) yield ['warn', link('queues', `A post to ${name}`), ` has waited for ${duration(seconds(oldest))}.`];
  }
  for (const [topic, lag] of Object.entries(lags)) {
    if (lag >= FAR_BEHIND) yield ['warn', link('queues', `A subscriber of ${topic}`), ` is ${counted(lag, 'event')} behind.`];
  }
}
