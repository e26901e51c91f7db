import { Hono } from 'hono'
import type { Deps } from '../../shared/deps.ts'
import { MotherError, quoted } from '../../shared/errors.ts'
import { validate } from '../../shared/validate.ts'
import { parseJson, readText } from './input.ts'
import { GATES } from './permissions.ts'
import { problemResponse } from './problem.ts'
import { type ApiContext, type Route, type RouteTable, splitRouteName } from './route.ts'
import { routes } from './routes.ts'
import { asSaltApi, preflight } from './salt-api/answer.ts'

const JSON_HEADERS = {
  'content-type': 'application/json',
  'cache-control': 'no-store',
  'x-content-type-options': 'nosniff',
}

export function createApp(deps: Deps, table: RouteTable = routes): Hono<{ Bindings: ApiContext['env'] }> {
  const app = new Hono<{ Bindings: ApiContext['env'] }>()
  const methods = new Map<string, string[]>()
  for (const [name, route] of Object.entries(table)) {
    if (!Object.hasOwn(GATES, route.spec.permission)) throw new Error(`the route ${name} declares no permission`)
    const { method, path } = splitRouteName(name)
    const pattern = path.replace(/\{(\w+)(\+?)\}/g, (_, param: string, rest: string) => `:${param}${rest && '{.+}'}`)
    if (route.spec.dialect) {
      // salt-api takes a path with a slash at its end as the same path.
      const paths = pattern === '/' ? [pattern] : [pattern, `${pattern}/`]
      app.on(method, paths, (c) => asSaltApi(deps, name, serve(deps, route, c))).on('OPTIONS', paths, preflight)
    } else {
      app.on(method, pattern, (c) => serve(deps, route, c).catch((error) => problemResponse(deps, error, name)))
    }
    methods.set(pattern, [...(methods.get(pattern) ?? []), method])
  }
  for (const [pattern, allow] of methods) {
    app.all(pattern, () =>
      problemResponse(
        deps,
        new MotherError(405, 'wrong_method', `this path takes ${allow.join(', ')}`, { allow }),
        pattern,
      ),
    )
  }
  app.notFound((c) =>
    problemResponse(
      deps,
      new MotherError(404, 'no_route', `there is nothing at ${quoted(c.req.path)}; see /v1/openapi.json`),
      '*',
    ),
  )
  return app
}

/** The caller is known before any of its input is read. */
async function serve(deps: Deps, { spec, handle }: Route, c: ApiContext): Promise<Response> {
  const caller = await GATES[spec.permission](deps, c)
  const input = {
    deps,
    caller,
    params: spec.params && validate(spec.params, c.req.param(), 'path'),
    query: spec.query && validate(spec.query, c.req.query(), 'query'),
    headers: spec.headers && validate(spec.headers, c.req.header(), 'headers'),
    body: spec.body && validate(spec.body, parseJson(await readText(c, spec.maxBody)), 'body'),
    baseUrl: deps.settings.publicUrl ?? new URL(c.req.url).origin,
    c,
  } as never
  const result = await handle(input)
  if (!spec.response) return result as Response
  const text = JSON.stringify(result)
  const headers = { ...JSON_HEADERS, 'content-length': `${Buffer.byteLength(text)}` }
  return new Response(text, { status: spec.status ?? 200, headers })
}
