const labels = { app: 'a' };

export const job = (image = 'old') => ({
  spec: { template: { spec: { restartPolicy: 'Never', containers: [{ name: 'main', image }] } } },
});

export const deployment = (image = 'old') => ({
  spec: {
    replicas: 1,
    selector: { matchLabels: labels },
    template: { metadata: { labels }, spec: { containers: [{ name: 'main', image }] } },
  },
});

export const statefulSet = (serviceName = 'old') => ({ spec: { ...deployment().spec, serviceName } });

export const rolledOut = ({ metadata }) => ({
  status: {
    observedGeneration: metadata.generation,
    replicas: 1,
    updatedReplicas: 1,
    readyReplicas: 1,
    availableReplicas: 1,
  },
});

export function failedJob() {
  const condition = (type) => ({ type, status: 'True', reason: 'BackoffLimitExceeded' });
  return { status: { startTime: new Date().toISOString(), conditions: ['FailureTarget', 'Failed'].map(condition) } };
}
