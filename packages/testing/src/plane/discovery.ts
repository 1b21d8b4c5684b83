import { ignoreNotFound, type Admin } from './admin-client.js';

interface Resource {
  name: string;
  kind: string;
  namespaced: boolean;
}

export function groupPath(apiVersion: string): string {
  return `${apiVersion.includes('/') ? '/apis' : '/api'}/${apiVersion}`;
}

/** What the server has in one group and version just now, without subresources. */
export async function discover(admin: Admin, apiVersion: string): Promise<Resource[]> {
  const list = await admin.request<{ resources?: Resource[] }>('GET', groupPath(apiVersion)).catch(ignoreNotFound);
  return list?.resources?.filter(({ name }) => !name.includes('/')) ?? [];
}
