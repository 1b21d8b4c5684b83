import { askProvider } from './auth-provider.js';
import { Cached, forever } from './cached.js';
import { ConfigError, CredentialsError } from './errors.js';
import { runExecPlugin } from './exec-plugin.js';
import { bearer } from './headers.js';
import type { Profile } from './profile.js';
import type { LoginSettings, Proof } from './proof.js';
import { quotePath, readText } from './read-file.js';
import { rotating } from './rotating.js';

const NOT_A_TOKEN = 'is empty, or holds a line break or a character outside ASCII';

export function createLogin(profile: Profile, settings: LoginSettings): Cached<Proof> {
  const { login } = profile.user;
  switch (login?.kind) {
    case undefined:
      return fixed({});
    case 'token': {
      const authorization = bearer(login.token);
      if (!authorization) throw new ConfigError(`${profile.origin}: the token ${NOT_A_TOKEN}`);
      return fixed({ headers: { authorization } });
    }
    case 'basic': {
      const encoded = Buffer.from(`${login.username}:${login.password}`).toString('base64');
      return fixed({ headers: { authorization: `Basic ${encoded}` } });
    }
    case 'tokenFile':
      return rotating(() => readTokenFile(login.file, profile.origin));
    case 'exec':
      return new Cached(() => runExecPlugin(login.plugin, profile, settings));
    case 'provider':
      // With a certificate, client-node reads its files too, and may catch them in the middle of a swap.
      return profile.user.certificate
        ? rotating(async () => (await askProvider(login, profile, settings)).value)
        : new Cached(() => askProvider(login, profile, settings));
  }
}

function fixed(proof: Proof): Cached<Proof> {
  return new Cached(() => Promise.resolve(forever(proof)));
}

async function readTokenFile(file: string, origin: string): Promise<Proof> {
  const token = await readText(file).catch((error: Error) => {
    throw new CredentialsError(`${origin}: token file: ${error.message}`);
  });
  const authorization = bearer(token);
  if (!authorization) throw new CredentialsError(`${origin}: the token file ${quotePath(file)} ${NOT_A_TOKEN}`);
  return { headers: { authorization } };
}
