/** The console in Chromium. Its parts share one browser and one service, which `world.ts` starts. */
import './pages.ts'
import './dialogs.ts'
import './lists.ts'
import './forms.ts'
import './jobs.ts'
import './applications.ts'
import './members.ts'
