import { createRoot } from 'react-dom/client'
import { App } from './app.tsx'
import { startSession } from './session/credential.ts'
import { returnFromProvider } from './session/sign-in.ts'
import { applyTheme } from './theme.tsx'
import '@fontsource-variable/inter/wght.css'
import './styles/base.css'
import './styles/shell.css'
import './styles/controls.css'
import './styles/table.css'
import './styles/data.css'
import './styles/pages.css'

applyTheme()
await startSession()
await returnFromProvider()

createRoot(document.getElementById('root') as HTMLElement).render(<App />)
