import { isInvalid, ownerOf, type Stored } from '../objects.js';
import { title, type Flag, type Rule } from './rule.js';
import type { State } from './state.js';

const addressOf = (object: Stored | undefined) => object?.status?.address ?? object?.data?.address;

/** No two claims hold one address, and a claim's address never changes. Terminating and invalid claims count. */
export function addressRule(state: State, flag: Flag): Rule {
  const showings = () => [
    ...state.all('claim').map((object) => ({ object, name: title('claim', object), holder: object.metadata.uid })),
    ...state.all('configMap').map((object) => ({ object, name: title('ConfigMap', object), holder: ownerOf(object) })),
  ];

  return {
    onWrite({ kind, deleted, object }, previous) {
      if (deleted || (kind !== 'claim' && kind !== 'configMap')) return;
      const [before, address] = [addressOf(previous), addressOf(object)];
      if (before === address && (!previous || ownerOf(previous) === ownerOf(object))) return;
      const all = showings();
      const { name, holder } = all.find((showing) => showing.object === object)!;
      if (before !== undefined && before !== address)
        flag('changed', `${name} went from ${before} to ${address ?? 'no address'}`);
      if (address === undefined) return;
      const rival = all.find((other) => addressOf(other.object) === address && other.holder !== holder);
      if (rival) flag('held twice', `${address} is in ${name} and in ${rival.name}`);

      if (kind === 'configMap') return;
      // The write is conditional on the version that the pass saw, so a pass saw this very spec.
      if (isInvalid(object)) flag('invalid claim served', `${name} got ${address}`);
      else if (!state.addressesIn(object.spec?.pool).includes(address))
        flag('outside its pool', `${name} has ${address}`);
    },
  };
}
