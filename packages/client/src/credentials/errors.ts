/** The kubeconfig, or the pod's environment, is missing, unreadable or wrong. It stays so until someone mends it. */
export class ConfigError extends Error {
  override readonly name = 'ConfigError';
  readonly reason = 'InvalidConfig';
}

/** A credential plugin or a token file failed. A later attempt may succeed. */
export class CredentialsError extends Error {
  override readonly name = 'CredentialsError';
  readonly reason = 'CredentialsUnavailable';
}
