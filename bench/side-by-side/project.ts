/** The states and pillar that every side applies. */
import { mkdir, writeFile } from 'node:fs/promises'
import { dirname, join } from 'node:path'

export const FILES = 50

/** The rules of both sides' reactors. */
export const REACTOR = [{ 'bench/ask': ['salt://reactor/answer.sls'] }]

const states = (folder: string): string => `{% set folder = ${folder} %}
{% for n in range(${FILES}) %}
{{ folder }}/file{{ n }}.conf:
  file.managed:
    - source: salt://files/file{{ n }}.conf
    - makedirs: true
{% endfor %}
`

/** The states write under `dir/out`, in a folder for each minion's configuration. */
export async function writeProject(dir: string, reactor: boolean): Promise<string> {
  const files: Record<string, string> = {
    'salt/top.sls': "base:\n  '*': [bench]\n",
    'salt/bench.sls': states('pillar.folder'),
    'mother.yaml': JSON.stringify(reactor ? { reactor: REACTOR } : {}),
    'salt/reactor/answer.sls': `answer:
  local.test.echo:
    - tgt: {{ data.id }}
    - args:
      - text: {{ data.data.word | json }}
`,
    'pillar/top.sls': "base:\n  '*': [bench]\n",
    'pillar/bench.sls': `folder: ${join(dir, 'out')}/{{ grains.id }}
users:
{% for n in range(10) %}
  user{{ n }}: {uid: {{ 2000 + n }}, shell: /bin/bash}
{% endfor %}
`,
  }
  for (let n = 0; n < FILES; n++) files[`salt/files/file${n}.conf`] = `setting_${n} = a value\n`.repeat(10)

  const project = join(dir, 'project')
  await writeAll(project, files)
  return project
}

/** The states then get their folder through a custom module, so they fail unless it has been synced. */
export async function addModules(project: string): Promise<void> {
  await writeAll(project, {
    'salt/_modules/bench.py': 'def folder():\n    return __pillar__["folder"]\n',
    'salt/bench.sls': states("salt['bench.folder']()"),
  })
}

async function writeAll(project: string, files: Record<string, string>): Promise<void> {
  for (const [name, text] of Object.entries(files)) {
    await mkdir(dirname(join(project, name)), { recursive: true })
    await writeFile(join(project, name), text)
  }
}
