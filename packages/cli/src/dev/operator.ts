// The operator's process under `keelson dev`. It starts ahead of the save that needs it, and has Keelson loaded by then.
import { on } from 'node:events';
import { checkTarget, localSettings, planOf } from '@keelson/harness/internal';
import { enableTypeScript, loadModule } from '../load-module.js';
import type { Command, Report } from './protocol.js';

const commands = on(process, 'message');
const next = async <Name extends string>() =>
  ((await commands.next()).value as [Command])[0] as Extract<Command, Record<Name, unknown>>;
const report = (message: Report) => process.send!(message);
// However its parent ends, and whatever the operator holds open.
process.on('disconnect', () => process.kill(process.pid, 'SIGKILL'));
enableTypeScript();

try {
  const module = await loadModule((await next<'load'>()).load);
  const plan = planOf(module);
  report({ installation: plan.installation });

  const { start: endpoints } = await next<'start'>();
  process.env.KUBECONFIG = endpoints.kubeconfig;
  const manager = module.createOperator(localSettings(plan, endpoints));
  checkTarget(manager, endpoints.kubeconfig);
  await Promise.all([manager.run(), manager.start().then(() => report({}))]);
} catch (error) {
  report({ error: error instanceof Error ? error.message : String(error) });
} finally {
  // After what has been sent.
  process.send!({}, () => process.disconnect());
}
