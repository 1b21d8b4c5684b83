import { createHash, randomUUID } from 'node:crypto';
import { ConfigMap, CronJob, Job, PodDisruptionBudget, Secret, Service, StatefulSet } from '@keelson/manager';
import { TerminalError, type Manager } from '@keelson/manager';
import { Database, ServiceMonitor } from './database.js';

const CREATE = `psql -l -At | grep -q "^$0|" || createdb "$0"`;
const DUMP = 'pg_dumpall -f "/backups/$PGHOST-$(date +%FT%T).sql"';

export function addDatabaseController(manager: Manager): void {
  manager.controller(Database, {
    runOn: 'shard',
    standardStatus: true,
    owns: [
      Secret,
      ConfigMap,
      Service,
      StatefulSet,
      PodDisruptionBudget,
      Job,
      CronJob,
      { resource: ServiceMonitor, optional: true },
    ],
    reads: [Secret],
    paused: ({ spec }) => spec.paused,
    async reconcile({ metadata: { name }, spec }, { apply, read, requireReady, prune, serves, status }) {
      const labels = { 'db.example.com/server': name };
      const selector = { matchLabels: labels };
      const retain = spec.deletionPolicy === 'Retain';

      // Data that is kept is of no use without its password.
      const login = spec.passwordSecret
        ? await read(Secret, { name: spec.passwordSecret })
        : await apply(Secret, { stringData: { password: randomUUID() } }, { once: true, retain });
      if (!login?.data?.password) throw new TerminalError(`Secret ${spec.passwordSecret ?? name} needs a password`);
      const valueFrom = { secretKeyRef: { name: login.metadata.name, key: 'password' } };

      const config = Object.entries({ listen_addresses: '*', ...spec.parameters })
        .map(([key, value]) => `${key} = '${value.replaceAll("'", "''")}'\n`)
        .join('');
      await apply(ConfigMap, { data: { 'postgresql.conf': config } });

      const ports = [{ name: 'postgres', port: 5432 }];
      const primary = { 'statefulset.kubernetes.io/pod-name': `${name}-0` };
      await apply(Service, { spec: { selector: primary, ports } });
      const pods = { name: `${name}-pods`, labels };
      await apply(Service, {
        metadata: pods,
        spec: { selector: labels, clusterIP: 'None', ports: [...ports, { name: 'metrics', port: 9187 }] },
      });
      await apply(PodDisruptionBudget, { spec: { selector, maxUnavailable: 1 } });
      if (serves(ServiceMonitor)) await apply(ServiceMonitor, { spec: { selector, endpoints: [{ port: 'metrics' }] } });

      const image = `postgres:${spec.version}`;
      const postgres = {
        name: 'postgres',
        image,
        args: ['-c', 'config_file=/config/postgresql.conf'],
        env: [{ name: 'POSTGRES_PASSWORD', valueFrom }],
        resources: spec.resources,
        readinessProbe: { exec: { command: ['pg_isready', '-h', 'localhost'] } },
        volumeMounts: [
          { name: 'data', mountPath: '/var/lib/postgresql/data', subPath: 'pgdata' },
          { name: 'config', mountPath: '/config' },
        ],
      };
      const exporter = {
        name: 'exporter',
        image: 'prometheuscommunity/postgres-exporter:v0.17.1',
        env: [
          { name: 'DATA_SOURCE_URI', value: 'localhost?sslmode=disable' },
          { name: 'DATA_SOURCE_USER', value: 'postgres' },
        ],
      };
      // A change to the template is what rolls the pods.
      const annotations = { 'db.example.com/config': createHash('sha256').update(config).digest('hex') };
      const claim = { accessModes: ['ReadWriteOnce'], resources: { requests: { storage: spec.storage } } };
      const server = await apply(StatefulSet, {
        spec: {
          replicas: spec.replicas,
          serviceName: pods.name,
          selector,
          persistentVolumeClaimRetentionPolicy: { whenDeleted: spec.deletionPolicy },
          volumeClaimTemplates: [{ metadata: { name: 'data' }, spec: claim }],
          template: {
            metadata: { labels, annotations },
            spec: { containers: [postgres, exporter], volumes: [{ name: 'config', configMap: { name } }] },
          },
        },
      });
      status.set({ replicas: server.status?.replicas ?? 0, selector: `db.example.com/server=${name}` });

      const env = [
        { name: 'PGHOST', value: name },
        { name: 'PGUSER', value: 'postgres' },
        { name: 'PGPASSWORD', valueFrom },
      ];
      const psql = { name: 'psql', image, env, command: ['sh', '-c'] };
      if (spec.backup) {
        const { schedule, claimName } = spec.backup;
        const containers = [{ ...psql, args: [DUMP], volumeMounts: [{ name: 'backups', mountPath: '/backups' }] }];
        const volumes = [{ name: 'backups', persistentVolumeClaim: { claimName } }];
        const template = { spec: { restartPolicy: 'OnFailure', containers, volumes } };
        await apply(CronJob, { spec: { schedule, concurrencyPolicy: 'Forbid', jobTemplate: { spec: { template } } } });
      }

      requireReady(server);
      for (const database of spec.databases) {
        const template = { spec: { restartPolicy: 'OnFailure', containers: [{ ...psql, args: [CREATE, database] }] } };
        const metadata = { name: `${name}-create-${database}` };
        requireReady(await apply(Job, { metadata, spec: { template } }, { recreate: true }));
      }
      await prune();
    },
  });
}
