import { ConfigMap, SelfSubjectAccessReview, type Access, type Client, type Manager } from '@keelson/manager';
import { IPClaim, IPPool } from './api.js';

/** Without the others, some part says in the status what it lacks, and recovers when that is granted. */
const ESSENTIAL: readonly Access['resource'][] = [IPClaim, IPPool, ConfigMap];

/** Finds every missing right at once, rather than one with each restart. */
export function addPermissionCheck(manager: Manager): void {
  manager.hooks.on('beforeCacheSync', 'permissions', async ({ client, log }) => {
    const { access } = manager.declarations();
    const isEssential = ({ resource, subresource }: Access) =>
      ESSENTIAL.includes(resource) && subresource !== 'finalizers';
    const [essential, others] = await Promise.all([
      missingRights(client, access.filter(isEssential)),
      missingRights(
        client,
        access.filter((right) => !isEssential(right)),
      ),
    ]);
    if (essential.length > 0) throw new Error(`it may not ${essential.join(', ')}: apply the RBAC in config/`);
    if (others.length > 0) log.warn({ missing: others }, 'some rights are missing, so parts of the operator will wait');
  });
}

async function missingRights(client: Client, access: readonly Access[]): Promise<string[]> {
  const own = await client.defaultNamespace();
  const questions = new Map<string, object>();
  for (const { resource, subresource, verbs, names, namespaces } of access) {
    const { group, plural } = resource;
    const what = [[plural, group].filter(Boolean).join('.'), subresource].filter(Boolean).join('/');
    for (const namespace of namespaces === 'own' ? [own] : (namespaces ?? [undefined])) {
      for (const verb of verbs) {
        const question = { verb, group, resource: plural, subresource, namespace, name: names?.[0] };
        questions.set(`${verb} ${what}${namespace ? ` in "${namespace}"` : ''}`, question);
      }
    }
  }
  const answers = [...questions].map(async ([right, resourceAttributes]) => {
    const { status } = await client.create(SelfSubjectAccessReview, { spec: { resourceAttributes } });
    return status?.allowed ? [] : [right];
  });
  return (await Promise.all(answers)).flat();
}
