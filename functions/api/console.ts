import { readFile } from 'node:fs/promises'
import { extname, join } from 'node:path'
import { gunzipSync } from 'node:zlib'
import * as z from 'zod'
import type { Deps } from '../../shared/deps.ts'
import { MotherError } from '../../shared/errors.ts'
import { systemBlobKey } from '../../shared/platform/layout.ts'
import { type ApiContext, route } from './route.ts'

const TYPES: Record<string, string> = {
  '.html': 'text/html; charset=utf-8',
  '.js': 'text/javascript; charset=utf-8',
  '.css': 'text/css; charset=utf-8',
  '.svg': 'image/svg+xml',
  '.woff2': 'font/woff2',
}
const ASSET = /^assets\/[\w-]{1,100}\.(js|css|svg|woff2)$/

/**
 * Nothing inline or foreign may run, so what a minion reports stays text. Large returns come from the blob store, which
 * on AWS is the deployment's bucket and so another origin.
 */
async function policy(deps: Deps): Promise<string> {
  const { url } = await deps.blobs.signDownload(systemBlobKey('console'))
  return [
    "default-src 'none'",
    "script-src 'self'",
    "style-src 'self'",
    "img-src 'self'",
    "font-src 'self'",
    `connect-src 'self'${URL.canParse(url) ? ` ${new URL(url).origin}` : ''}`,
    "base-uri 'none'",
    "form-action 'none'",
    "frame-ancestors 'none'",
    "require-trusted-types-for 'script'",
    "trusted-types 'none'",
  ].join('; ')
}

/** The build stores each file gzipped, since API Gateway's HTTP APIs compress nothing. */
async function send(deps: Deps, c: ApiContext, name: string, headers: Record<string, string>): Promise<Response> {
  const zipped = await readFile(join(deps.settings.assetsDir, 'console', `${name}.gz`)).catch((error) => {
    if (error.code !== 'ENOENT' || !ASSET.test(name)) throw error
    throw notAnAsset()
  })
  const takesGzip = /\bgzip\b(?!\s*;\s*q=0(\.0*)?\s*(,|$))/i.test(c.req.header('accept-encoding') ?? '')
  return new Response(new Uint8Array(takesGzip ? zipped : gunzipSync(zipped)), {
    headers: {
      ...headers,
      ...(takesGzip && { 'content-encoding': 'gzip' }),
      'content-type': TYPES[extname(name)] ?? '',
      'x-content-type-options': 'nosniff',
      vary: 'accept-encoding',
    },
  })
}

const notAnAsset = (): MotherError =>
  new MotherError(404, 'no_asset', 'this version of the console has no such file; reload the page')

async function page({ deps, c }: { deps: Deps; c: ApiContext }): Promise<Response> {
  return send(deps, c, 'index.html', {
    'cache-control': 'no-cache',
    'content-security-policy': await policy(deps),
    'cross-origin-opener-policy': 'same-origin',
    'referrer-policy': 'no-referrer',
  })
}

const spec = { permission: 'public', summary: 'The web console' } as const

export const consoleRoutes = {
  'GET /console': route(spec, page),
  'GET /console/': route(spec, page),
  'GET /console/{path+}': route({ ...spec, params: z.object({ path: z.string() }) }, async (input) => {
    const { path } = input.params
    if (!path.startsWith('assets/')) return page(input)
    if (!ASSET.test(path)) throw notAnAsset()
    return send(input.deps, input.c, path, { 'cache-control': 'public, max-age=31536000, immutable' })
  }),
}
