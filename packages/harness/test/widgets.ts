import { ConfigMap, createManager, defineResource, Job, Secret } from '@keelson/manager';

export const Widget = defineResource({ group: 'example.com', version: 'v1', kind: 'Widget', plural: 'widgets' });

/** An operator module with one controller. `declare` is called for each life of the operator, and returns its options. */
export const operatorOf = (declare) => ({
  crds: [Widget],
  createOperator(settings) {
    const manager = createManager({ name: 'widgets', ...settings });
    const verbs = ['get', 'create', 'patch', 'delete'];
    manager.requires(...[ConfigMap, Secret, Job].map((resource) => ({ resource, verbs })));
    manager.controller(Widget, declare(manager));
    return manager;
  },
});

/** What scenarios do, to the Widget `a` unless they name another object. */
export function stepsOf({ client, namespace }) {
  const key = (name = 'a') => ({ namespace, name });
  return {
    key,
    create: (spec = {}) => client.create(Widget, { metadata: key(), spec }),
    edit: (spec) => client.patch(Widget, key(), { spec }),
    remove: () => client.delete(Widget, key()),
  };
}
