import { isImpatient, isInvalid, isTerminating, ownerOf, readyOf, type Stored } from '../objects.js';
import { title, type Flag, type Rule } from './rule.js';
import type { State } from './state.js';

/** A claim gets one ConfigMap, of its name and with its address, which stays as it is until the claim is deleted. */
export function configMapRule(state: State, flag: Flag): Rule {
  /** The uids of the claims that exist, and have had a ConfigMap. */
  const given = new Set<string>();

  function onWritten(configMap: Stored, previous: Stored | undefined): void {
    const name = title('ConfigMap', configMap);
    const address = configMap.data?.address;
    const claim = state.claimOf(configMap);
    if (previous && previous.data?.address === address && ownerOf(previous) === ownerOf(configMap)) {
      if (readyOf(claim)?.status === 'True') flag('changed', `${name} was written again, though its claim was ready`);
      return;
    }
    if (address === undefined) return;
    if (claim?.status?.address !== address) {
      const truth = claim ? `has ${claim.status?.address ?? 'no address'}` : 'does not exist';
      return flag('wrong ConfigMap', `${name} shows ${address}, but its claim ${truth}`);
    }
    if (claim.metadata.name !== configMap.metadata.name)
      flag('wrong ConfigMap', `${name} belongs to ${title('claim', claim)}`);
    if (given.has(claim.metadata.uid)) flag('wrong ConfigMap', `${name} is not the first that its claim got`);
    given.add(claim.metadata.uid);
  }

  function onDeleted(configMap: Stored): void {
    const claim = state.claimOf(configMap);
    if (claim && !isTerminating(claim))
      flag('ConfigMap lost', `${title('ConfigMap', configMap)} went while its claim lives`);
  }

  function onClaimDeleted(claim: Stored): void {
    if (given.delete(claim.metadata.uid) || isImpatient(claim) || isInvalid(claim)) return;
    flag('not served', `${title('claim', claim)} went without having been served`);
  }

  return {
    onWrite({ kind, deleted, object }, previous) {
      if (kind === 'claim' && deleted) onClaimDeleted(object);
      else if (kind === 'configMap' && deleted) onDeleted(object);
      else if (kind === 'configMap') onWritten(object, previous);
    },
  };
}
