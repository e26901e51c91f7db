import type { Change } from '../../shared/releases/diff.ts'
import { sizeText } from '../../shared/releases/limits.ts'
import type { Effect, Move } from '../../shared/releases/schemas.ts'
import { firstFew } from '../../shared/wording.ts'
import type { PushReport } from './push.ts'
import type { Progress } from './upload.ts'

const SHOWN_AFTER_PUSH = 20
const LEFT_OUT_NAMED = 5

export function filesText({ files, bytes }: { files: number; bytes: number }): string {
  return `${files} ${files === 1 ? 'file' : 'files'}, ${sizeText(bytes)}`
}

export function changeLines(changes: Change[], limit = changes.length): string[] {
  const lines = changes.slice(0, limit).map(({ change, tree, path, setting }) => {
    const what = setting ? `the setting ${path}, for ${tree}` : `${tree === 'states' ? 'salt' : 'pillar'}/${path}`
    return `  ${change.padEnd(8)} ${what}`
  })
  return changes.length > limit ? [...lines, `  and ${changes.length - limit} more`] : lines
}

function leftOutLines(paths: string[]): string[] {
  if (!paths.length) return []
  const names = firstFew(paths, LEFT_OUT_NAMED)
  return [`Left out by default: ${paths.length} (${names}). To push one, put !NAME in .motherignore.`]
}

/** A move of the pointer changes no machine, which is easily taken for a deployment. */
function notAppliedText(environment: string, release: string | null, readers = 0): string {
  if (!readers)
    return `No minion reads ${environment} from Mother yet. One behind a master does once it is adopted, and others if \`mother category list\` shows it for their category.`
  const who = readers === 1 ? '1 minion reads' : `${readers} minions read`
  return `${who} ${environment}. Nothing is applied until their next highstate.\nTo see what it changes and any access that it grants, and roll it out with checks:\n  mother ship --release ${release} --env ${environment}`
}

export function moveText({ environment, release, previous, changed, changes, readers }: Move & Effect): string {
  const instead = previous ? `, in place of ${previous}` : ''
  return [
    changed
      ? `${environment} is now at release ${release}${instead}.`
      : `${environment} is already at release ${release}.`,
    ...changeLines(changes, SHOWN_AFTER_PUSH),
    notAppliedText(environment, release, readers),
  ].join('\n')
}

export function pushText({
  environment,
  release,
  changed,
  dryRun,
  changes,
  uploaded,
  folders,
  leftOut,
  readers,
}: PushReport): string {
  if (!changed) {
    return [...leftOutLines(leftOut), `Nothing to push: ${environment} already has this, as release ${release}.`].join(
      '\n',
    )
  }
  return [
    `States: ${folders.states.join(', ')}`,
    `Pillar: ${folders.pillar.join(', ') || 'none'}`,
    ...leftOutLines(leftOut),
    ...changeLines(changes, dryRun ? undefined : SHOWN_AFTER_PUSH),
    dryRun
      ? `A push to ${environment} would upload ${filesText(uploaded)}. Nothing was changed.`
      : `Pushed release ${release} to ${environment}; uploaded ${filesText(uploaded)}.\n${notAppliedText(environment, release, readers)}`,
  ].join('\n')
}

/** One line that rewrites itself on a terminal; in a log, a line every few seconds. */
export function progressLine(stream: NodeJS.WriteStream): { show(progress: Progress): void; clear(): void } {
  const erase = stream.isTTY ? '\r\x1b[K' : ''
  let shownAt = 0
  return {
    show({ files, bytes, totalFiles, totalBytes }) {
      if (Date.now() - shownAt < (erase ? 100 : 5000)) return
      shownAt = Date.now()
      const text = `Uploading: ${files} of ${totalFiles} files, ${sizeText(bytes)} of ${sizeText(totalBytes)}`
      stream.write(erase ? erase + text : `${text}\n`)
    },
    clear: () => void stream.write(shownAt ? erase : ''),
  }
}
