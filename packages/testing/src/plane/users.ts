import { waitUntil } from '../wait-until.js';
import { ignoreNotFound, type Admin } from './admin-client.js';
import { uniqueName } from './unique-name.js';

const RBAC_GROUP = 'rbac.authorization.k8s.io';
const MARKER_GROUP = 'testing.keelson.invalid';
const TOKEN_LIFETIME_SECONDS = 7 * 86_400;

export interface PolicyRule {
  verbs: readonly string[];
  apiGroups?: readonly string[];
  resources?: readonly string[];
  resourceNames?: readonly string[];
  nonResourceURLs?: readonly string[];
}

export interface UserOptions {
  /** @defaultValue a unique name */
  name?: string;
  /** @defaultValue no rights */
  rules?: readonly PolicyRule[];
  /** Where the account lives and `rules` hold. Without it, it lives in `default` and they hold everywhere. */
  namespace?: string;
}

/** A service account. `grant` and `revoke` resolve once the authorizer agrees. */
export interface User {
  readonly name: string;
  /** `system:serviceaccount:<namespace>:<name>` */
  readonly username: string;
  readonly token: string;
  readonly kubeconfig: string;
  /** Adds rights in one namespace or, without one, everywhere. */
  grant(rules: readonly PolicyRule[], options?: { namespace?: string }): Promise<void>;
  /** Takes back what was granted for one namespace or, without one, everything. Open watches are not closed. */
  revoke(options?: { namespace?: string }): Promise<void>;
}

interface Grant {
  role: string;
  namespace: string | undefined;
}

const accountsPath = (namespace: string) => `/api/v1/namespaces/${encodeURIComponent(namespace)}/serviceaccounts`;

export async function requestToken(admin: Admin, namespace: string, name: string): Promise<string> {
  const path = `${accountsPath(namespace)}/${encodeURIComponent(name)}/token`;
  const spec = { expirationSeconds: TOKEN_LIFETIME_SECONDS };
  return (await admin.request<{ status: { token: string } }>('POST', path, { spec })).status.token;
}

export async function createUser(
  admin: Admin,
  options: UserOptions,
  writeKubeconfig: (token: string, namespace: string) => Promise<string>,
): Promise<User> {
  const { name = uniqueName('user'), rules = [], namespace: home = 'default' } = options;
  const username = `system:serviceaccount:${home}:${name}`;
  const grants = new Set<Grant>();

  // Each role has a marker rule of its own, so this sees that one grant whatever else allows the same things.
  function waitForAuthorizer({ role, namespace }: Grant, allowed: boolean): Promise<void> {
    const spec = {
      user: username,
      resourceAttributes: { namespace, verb: 'get', group: MARKER_GROUP, resource: role },
    };
    const path = '/apis/authorization.k8s.io/v1/subjectaccessreviews';
    async function agrees(): Promise<boolean> {
      const { status } = await admin.request<{ status: { allowed: boolean; reason?: string } }>('POST', path, { spec });
      // A wildcard in another grant goes on allowing the marker, but under that grant's name.
      return allowed ? status.allowed : !(status.allowed && status.reason?.includes(role));
    }
    return waitUntil(`the authorizer sees the rights of ${username}`, agrees, admin.signal);
  }

  const user: Pick<User, 'grant' | 'revoke'> = {
    async grant(granted, { namespace } = {}) {
      const grant = { role: uniqueName('keelson-testing'), namespace };
      const metadata = { name: grant.role };
      const marker = { apiGroups: [MARKER_GROUP], resources: [grant.role], verbs: ['get'] };
      await admin.request('POST', rbacPath(grant, 'roles'), { metadata, rules: [...granted, marker] });
      await admin.request('POST', rbacPath(grant, 'rolebindings'), {
        metadata,
        roleRef: { apiGroup: RBAC_GROUP, kind: namespace ? 'Role' : 'ClusterRole', name: grant.role },
        subjects: [{ kind: 'ServiceAccount', namespace: home, name }],
      });
      grants.add(grant);
      await waitForAuthorizer(grant, true);
    },
    async revoke({ namespace } = {}) {
      for (const grant of grants) {
        if (namespace !== undefined && grant.namespace !== namespace) continue;
        await admin.request('DELETE', `${rbacPath(grant, 'rolebindings')}/${grant.role}`).catch(ignoreNotFound);
        await admin.request('DELETE', `${rbacPath(grant, 'roles')}/${grant.role}`).catch(ignoreNotFound);
        await waitForAuthorizer(grant, false);
        grants.delete(grant);
      }
    },
  };

  await admin.request('POST', accountsPath(home), { metadata: { name } });
  if (rules.length > 0) await user.grant(rules, { namespace: options.namespace });
  const token = await requestToken(admin, home, name);
  return { ...user, name, username, token, kubeconfig: await writeKubeconfig(token, home) };
}

function rbacPath({ namespace }: Grant, resource: 'roles' | 'rolebindings'): string {
  const scope = namespace ? `namespaces/${encodeURIComponent(namespace)}/` : 'cluster';
  return `/apis/${RBAC_GROUP}/v1/${scope}${resource}`;
}
