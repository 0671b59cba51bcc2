// One figure over time.

import { h } from './dom.js';
import { clock } from './format.js';

export function plot(history, { title, field, format, tone }, intervalMs) {
  const points = history.filter((point) => point[field] !== null);
  const top = Math.max(0, ...points.map((point) => point[field]));
  const [start, end] = [history[0]?.at, history.at(-1)?.at];
  // The line breaks where samples are missing. A lone point is a line of no length.
  const step = (point, place) => {
    const x = (100 * (point.at - start)) / (end - start || 1);
    const at = `${x.toFixed(2)},${(100 - (100 * point[field]) / (top || 1)).toFixed(2)}`;
    return place && point.at - points[place - 1].at < 2 * intervalMs + 4000 ? `L${at}` : `M${at}h0`;
  };
  const [now, most] = [format(history.at(-1)?.[field]), format(points.length ? top : null)];
  return h('figure', { class: top > 0 && tone },
    h('figcaption', {}, title, h('strong', {}, now)),
    h('div', { class: 'axis' }, `peak ${most}`),
    h('svg', { viewBox: '0 0 100 100', preserveAspectRatio: 'none', role: 'img', 'aria-label': `${title}: now ${now}, peak ${most}` },
      h('path', { d: points.map(step).join('') })),
    h('div', { class: 'axis' }, start ? [start, end].map((at) => h('span', {}, clock(at))) : 'no samples yet'));
}
