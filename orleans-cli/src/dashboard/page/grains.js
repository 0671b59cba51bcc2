// Finding a grain.

import { interfaces, latest } from './api.js';
import { h } from './dom.js';
import { keyText, url } from './format.js';
import { button, grainLink, loaded, note, section, table } from './widgets.js';

// As many as the server gives at once.
const PAGE = 100;

function form(all, query) {
  const fields = (form) => Object.fromEntries(new FormData(form));
  const search = (event) => {
    event.preventDefault();
    location.hash = url('grains', fields(event.currentTarget));
  };
  const open = (event) => {
    const { interface: name, prefix } = fields(event.currentTarget.form);
    location.hash = url('grain', { interface: name, key: keyText(name, prefix) });
  };
  const option = ({ name }) => h('option', { value: name, selected: name === query.interface }, name);
  return h('form', { class: 'card', onsubmit: search, onchange: (event) => event.target.name !== 'prefix' && search(event) },
    h('label', {}, 'Interface', h('select', { name: 'interface' }, all.map(option))),
    h('label', {}, 'Key, or its start', h('input', { name: 'prefix', value: query.prefix, autocomplete: 'off', autocapitalize: 'off' })),
    h('label', { class: 'check' }, h('input', { type: 'checkbox', name: 'active', checked: 'active' in query }), 'Only active'),
    h('button', {}, 'Find'),
    button('Open this key', open));
}

function results(query) {
  const search = { interface: query.interface, prefix: keyText(query.interface, query.prefix ?? ''), after: query.after, active: 'active' in query };
  const yesOrNo = (value) => (value === null ? '–' : value ? 'yes' : 'no');
  // A listing looks at every active grain of the interface, so it is not repeated at each sample.
  return loaded(latest('grains', search, 10), (page) => [
    table([
      { title: 'Grain', cell: (it) => grainLink({ interface: query.interface, key: it.key }) },
      { title: 'Active', value: (it) => yesOrNo(it.is_active) },
      { title: 'Stored', value: (it) => yesOrNo(it.is_stored) },
    ], page, { empty: 'No grain matches. Any key can still be opened and called.', key: (it) => it.key }),
    page.length === PAGE && h('p', {}, h('a', { href: url('grains', { ...query, after: page.at(-1).key }) }, 'Next page')),
  ]);
}

export const grains = (_, query) => loaded(interfaces(), (all) => {
  if (!all.length) return note('The cluster hosts no interface.');
  const chosen = { interface: all[0].name, ...query };
  return [form(all, chosen), section('Keys', results(chosen))];
});
