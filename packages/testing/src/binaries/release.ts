export const KUBERNETES_VERSION = '1.34.3';

/** What every source provides, each with the envtest variable that overrides it. */
export const REQUIRED = {
  etcd: 'TEST_ASSET_ETCD',
  'kube-apiserver': 'TEST_ASSET_KUBE_APISERVER',
  kubectl: 'TEST_ASSET_KUBECTL',
} as const;

/** What conda-forge has and envtest archives lack. */
export const OPTIONAL = ['kube-controller-manager', 'kube-scheduler'] as const;

export const CONDA_PACKAGES = [
  `kubernetes-server=${KUBERNETES_VERSION}`,
  `kubernetes-client=${KUBERNETES_VERSION}`,
  'etcd',
];
