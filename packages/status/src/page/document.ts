import { createHash } from 'node:crypto';
import { html, Markup, type Content } from './html.js';
import { STYLE } from './style.js';

/** Allows the page's own style and its own form, and nothing else. */
export const CONTENT_SECURITY_POLICY = [
  "default-src 'none'",
  `style-src 'sha256-${createHash('sha256').update(STYLE).digest('base64')}'`,
  "base-uri 'none'",
  "form-action 'self'",
  "frame-ancestors 'none'",
].join('; ');

export function renderDocument(title: string, body: Content, now: number): string {
  return html`<!doctype html>
    <html lang="en">
      <head>
        <meta charset="utf-8" />
        <meta name="viewport" content="width=device-width, initial-scale=1" />
        <title>${title}</title>
        ${new Markup(`<style>${STYLE}</style>`)}
      </head>
      <body>
        ${body}
        <footer>As of ${new Date(now).toISOString()}. Reload to update. This address gives JSON to curl.</footer>
      </body>
    </html>`.text;
}
