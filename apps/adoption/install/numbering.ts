import { startControlPlane } from '@keelson/testing';
import { expect } from 'vitest';

/** Tries again while the CRD is not yet served. */
export async function createTicket(plane, name) {
  const ticket = { apiVersion: 'example.com/v1', kind: 'Ticket', metadata: { name }, spec: { title: name } };
  await expect
    .poll(() => plane.request('POST', '/apis/example.com/v1/namespaces/default/tickets', ticket))
    .toBeDefined();
}

/** Deploys and runs the fixture operator on a control plane of its own. Resolves the Node version that it ran on. */
export async function expectNumberingToWork(project, main) {
  await using plane = await startControlPlane();
  const env = { KUBECONFIG: plane.kubeconfig };
  await plane.kubectl(['apply', '--filename=-'], { input: await project.run('node', [main, 'manifests'], env) });
  // Its Service leads to no pod here, so the API server could not reach the webhook.
  await plane.kubectl(['delete', 'validatingwebhookconfiguration', 'numbering']);
  await createTicket(plane, 'first');
  const published = async () => (await plane.request('GET', '/api/v1/namespaces/default/configmaps/first')).data;

  await project.serve([main], env, async (operator) => {
    await expect.poll(published).toMatchObject({ number: '1' });
    await expect.poll(() => operator.stdout).toContain('\n');
    const ports = JSON.parse(operator.stdout);
    const get = async (port, path) =>
      (await fetch(`http://127.0.0.1:${port}${path}`, { headers: { accept: 'text/html' } })).text();
    expect(await get(ports.metrics, '/metrics')).toContain('controller_runtime_reconcile_total');
    expect(await get(ports.probes, '/statusz')).toMatch(/<html[^]*last-number/);
    expect(ports.webhooks).toBeGreaterThan(0);
  });
  return (await published()).node;
}
