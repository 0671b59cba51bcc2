// Numbers, times, keys and addresses as text.

import { describe } from './api.js';

const orDash = (format) => (value) => (value === null || value === undefined ? '–' : format(value));
const digits = (value) => value.toLocaleString('en', { maximumSignificantDigits: 3 });

const inUnits = (units) => orDash((value) => {
  const [size, unit] = units.findLast(([size]) => value >= size) ?? units[0];
  return `${digits(value / size)} ${unit}`;
});

export const count = orDash((value) => value.toLocaleString('en'));
export const rate = orDash((value) => value.toLocaleString('en', { notation: 'compact', maximumSignificantDigits: 3 }));
export const bytes = inUnits([[1, 'B'], [1e3, 'kB'], [1e6, 'MB'], [1e9, 'GB']]);
export const duration = inUnits([[1e-6, 'µs'], [1e-3, 'ms'], [1, 's'], [60, 'min'], [3600, 'h'], [86400, 'd']]);
export const clock = (millis) => new Date(millis).toLocaleTimeString();
export const date = orDash((millis) => new Date(millis).toLocaleString());
export const counted = (number, one, many = `${one}s`) => `${count(number)} ${number === 1 ? one : many}`;
export const sum = (numbers) => numbers.reduce((a, b) => a + b, 0);
export const seconds = ({ secs, nanos }) => secs + nanos / 1e9;
export const siloName = (silo) => silo.address ?? (silo.id.slice(0, 8) || 'the silo');

// A key as a person writes it, and back to its text form.
export function typedKey(name, text) {
  const form = describe(name)?.key_form;
  if (form === 'unit') return '()';
  return form === 'string' ? text.replaceAll('%2F', '/').replaceAll('%25', '%') : text;
}

export function keyText(name, typed) {
  const form = describe(name)?.key_form;
  if (form === 'unit') return '';
  return form === 'string' ? typed.replaceAll('%', '%25').replaceAll('/', '%2F') : typed;
}

export function url(view, query = {}) {
  const given = Object.entries(query).filter(([, value]) => value !== undefined);
  return given.length ? `#/${view}?${new URLSearchParams(given)}` : `#/${view}`;
}

export function route() {
  const [, view, query] = location.hash.match(/^#?\/?([^?]*)\??(.*)$/s);
  return { view, query: Object.fromEntries(new URLSearchParams(query)) };
}
