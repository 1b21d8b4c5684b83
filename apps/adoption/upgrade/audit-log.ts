// The API server's audit log is the witness: it shows every write request, also one that changed nothing or was refused,
// and nothing in it depends on what a replica says of itself.
import { readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';

export interface Write {
  /** The replica that sent it. Absent for the test's own writes. */
  readonly replica?: string;
  /** When the server received it, to the microsecond, in a form that sorts as text. */
  readonly at: string;
  readonly verb: string;
  readonly resource: string;
  readonly name: string;
  readonly succeeded: boolean;
  readonly dryRun: boolean;
  /** What it carried for the fence: the Lease, as `namespace/name`, and the term. */
  readonly lease?: string;
  readonly term?: number;
  /** The server's response: for a write that succeeded, the object as stored. */
  readonly response;
}

const POLICY = {
  apiVersion: 'audit.k8s.io/v1',
  kind: 'Policy',
  omitStages: ['RequestReceived'],
  omitManagedFields: true,
  rules: [
    { level: 'None', users: ['system:apiserver'] },
    { level: 'RequestResponse', verbs: ['create', 'update', 'patch', 'delete', 'deletecollection'] },
  ],
};

export async function createAuditLog(directory) {
  const [policy, log] = [join(directory, 'audit-policy.json'), join(directory, 'audit.log')];
  await writeFile(policy, JSON.stringify(POLICY));
  // The replicas share a service account, but each has a token of its own, whose id the log records.
  const replicas = new Map<string, string>();

  function toWrite({ user, impersonatedUser, verb, objectRef, requestURI, ...event }): Write {
    const [lease, term] = ['lease', 'term'].map((key) => impersonatedUser?.extra?.[`keelson.dev/${key}`]?.[0]);
    return {
      replica: replicas.get(user.extra?.['authentication.kubernetes.io/credential-id']?.[0]),
      at: event.requestReceivedTimestamp,
      verb,
      resource: objectRef.resource,
      name: objectRef.name,
      succeeded: event.responseStatus.code < 300,
      dryRun: requestURI.includes('dryRun=') || Boolean(event.requestObject?.dryRun),
      lease,
      term: term && Number(term),
      response: event.responseObject,
    };
  }

  return {
    apiServerFlags: [`--audit-policy-file=${policy}`, `--audit-log-path=${log}`, '--audit-log-maxsize=1000'],

    identify(replica, token) {
      const { jti } = JSON.parse(Buffer.from(token.split('.')[1], 'base64url').toString());
      replicas.set(`JTI=${jti}`, replica);
    },

    /** In the order in which the server received them. */
    async writes(): Promise<Write[]> {
      const lines = (await readFile(log, 'utf8')).split('\n').slice(0, -1);
      return lines.map((line) => toWrite(JSON.parse(line))).sort((a, b) => a.at.localeCompare(b.at));
    },
  };
}
