/** The programs that the tests need from the operating system. */
import { spawnSync } from 'node:child_process'
import { mkdirSync, writeFileSync } from 'node:fs'

/** Debian's packages, each with a shell test that passes when it is not needed. */
const PACKAGES: Record<string, string> = {
  chromium: 'command -v chromium || command -v chromium-browser || command -v google-chrome',
  'fonts-liberation': 'fc-list | grep -q .',
  'openssh-server': 'command -v sshd || test -x /usr/sbin/sshd',
  'openssh-client': 'command -v ssh && command -v ssh-keygen',
  rpm: 'command -v rpm',
  // The orders of gems' and Composer's versions are checked against the real ones.
  ruby: 'command -v ruby',
  'php-cli': 'command -v php',
  'php-composer-semver': 'test -e /usr/share/php/Composer/Semver/autoload.php',
  git: 'command -v git',
  curl: 'command -v curl',
  systemd: 'command -v systemd-analyze',
  jq: 'command -v jq',
  zsh: 'command -v zsh',
  fish: 'command -v fish',
  // Under root the package test becomes `nobody`, who cannot use a Python in root's home.
  'python3-venv': 'test "$(id -u)" != 0 || /usr/bin/python3 -c "import ensurepip"',
}

const passes = (script: string): boolean => spawnSync('sh', ['-c', script], { stdio: 'ignore' }).status === 0
const missing = (): string[] => Object.entries(PACKAGES).flatMap(([name, test]) => (passes(test) ? [] : [name]))

/** Debian's own switch. The tests start an sshd on loopback; the system's would listen to the world. */
function keepSshdOff(): void {
  mkdirSync('/etc/ssh', { recursive: true })
  writeFileSync('/etc/ssh/sshd_not_to_be_run', "Written by Mother's tests. Delete it to let sshd start.\n")
}

/** Installs what is missing, as root only: a developer's own machine is not changed unasked. */
export function ensureSystemPackages(): void {
  const wanted = missing()
  if (wanted.length > 0 && process.getuid?.() === 0 && passes('command -v apt-get')) {
    console.log(`Installing ${wanted.join(', ')}`)
    const env = { ...process.env, DEBIAN_FRONTEND: 'noninteractive' }
    if (wanted.includes('openssh-server')) keepSshdOff()
    for (const args of [['update'], ['install', '--yes', '--no-install-recommends', ...wanted]]) {
      spawnSync('apt-get', ['-qq', ...args], { env, stdio: ['ignore', 'ignore', 'inherit'] })
    }
  }
  const still = missing()
  if (still.length === 0) return
  throw new Error(`the tests need more programs; on Debian or Ubuntu, run: sudo apt-get install ${still.join(' ')}`)
}
