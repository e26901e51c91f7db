import { LogOut, Menu, X } from 'lucide-react'
import { Fragment, Suspense, useEffect, useRef, useState } from 'react'
import { Link, Navigate, NavLink, Route, Routes, useLocation, useNavigationType } from 'react-router'
import logo from './logo.svg'
import type { Section } from './sections.tsx'
import { logOut, useSession } from './session/credential.ts'
import { TenantSwitch } from './session/tenant-switch.tsx'
import { ThemeSwitch } from './theme.tsx'
import { Dialogs } from './ui/dialog.tsx'
import { Page } from './ui/page.tsx'
import { Boundary, Empty, Loading } from './ui/states.tsx'
import { Toasts } from './ui/toast.tsx'

export function Shell({ sections, tenant, who }: { sections: Section[]; tenant: string; who: string }) {
  const here = useLocation()
  const { pathname } = here
  const [arrival] = useState(here)
  // The login page's address may be a page of the key that was here before.
  const leftOver = useSession().typed && here === arrival
  const [menuOpenOn, openMenuOn] = useState<string>()
  const menuOpen = menuOpenOn === pathname
  const main = useArrival(pathname)
  const home = sections[0]?.path ?? '/'
  useSearchKey()

  return (
    <div className="shell">
      <button type="button" className="button skip" onClick={() => main.current?.focus()}>
        Skip to the page
      </button>
      <header className="sidebar" data-open={menuOpen}>
        <div className="brand">
          <Link to={home}>
            <img src={logo} alt="" width={30} height={30} />
            <span>
              <strong>Mother</strong> <small>{tenant}</small>
            </span>
          </Link>
          <button
            type="button"
            className="button quiet menu"
            aria-label="Menu"
            aria-expanded={menuOpen}
            onClick={() => openMenuOn(menuOpen ? undefined : pathname)}
          >
            {menuOpen ? <X /> : <Menu />}
          </button>
        </div>
        <nav aria-label="Main">
          <TenantSwitch current={tenant} />
          {sections
            .filter(({ hidden }) => !hidden)
            .map(({ path, label, icon: Icon, group }, at) => (
              <Fragment key={path}>
                {group && group !== sections[at - 1]?.group && <p>{group}</p>}
                <NavLink to={path} end={path === '/'} onClick={() => openMenuOn(undefined)}>
                  <Icon />
                  {label}
                </NavLink>
              </Fragment>
            ))}
        </nav>
        <div className="account">
          <small title={who}>{who}</small>
          <ThemeSwitch />
          <button type="button" className="button quiet small" onClick={logOut}>
            <LogOut />
            Log out
          </button>
        </div>
      </header>
      <main ref={main} tabIndex={-1}>
        <Boundary key={pathname.split('/', 3).join('/')}>
          <Suspense fallback={<Loading />}>
            <Routes>
              {sections.flatMap(({ path, page, below = {} }) => [
                <Route key={path} path={path} element={page} />,
                ...Object.entries(below).map(([rest, element]) => (
                  <Route key={`${path}/${rest}`} path={`${path}/${rest}`} element={element} />
                )),
              ])}
              <Route path="*" element={pathname === '/' || leftOver ? <Navigate to={home} replace /> : <NotFound />} />
            </Routes>
          </Suspense>
        </Boundary>
      </main>
      <Dialogs />
      <Toasts />
    </div>
  )
}

function NotFound() {
  return (
    <Page title="Nothing here">
      <div className="card">
        <Empty title="There is no such page, or your key may not open it">
          <Link to="/">Go to the start</Link>
        </Empty>
      </div>
    </Page>
  )
}

/** Does for a new page what a browser would: the top of it, with the keyboard there too. */
function useArrival(pathname: string) {
  const main = useRef<HTMLElement>(null)
  const shown = useRef(pathname)
  const how = useNavigationType()
  useEffect(() => {
    if (shown.current === pathname) return
    shown.current = pathname
    if (how !== 'POP') scrollTo(0, 0)
    if (!main.current?.contains(document.activeElement)) main.current?.focus({ preventScroll: true })
  }, [pathname, how])
  return main
}

function useSearchKey(): void {
  useEffect(() => {
    const onKey = (event: KeyboardEvent): void => {
      const search = document.querySelector<HTMLInputElement>('main input[type=search]')
      if (event.key !== '/' || !search || (event.target as Element).closest('input, textarea, select, dialog')) return
      event.preventDefault()
      search.focus()
    }
    addEventListener('keydown', onKey)
    return () => removeEventListener('keydown', onKey)
  }, [])
}
