export default async ({ victim: { api }, minion, SECRET }) => {
  const { id: release } = (await api.all('GET /v1/releases', { query: { environment: 'live' } })).find(
    ({ current }) => current,
  )
  const body = { environment: 'live', release }
  const { id } = await api.call('POST /v1/plans', { body })
  await minion.work(async ({ pin }) => {
    await minion.call('POST', 'pillar', { pin })
    return { return: { [`file_|-page_|-${SECRET}_|-managed`]: { result: null, changes: { diff: SECRET } } } }
  })
  // The other seeds' hosts never answer.
  await api.call('POST /v1/jobs/{jid}/cancel', { params: { jid: id }, body: {} })
  await api.call('GET /v1/plans/{id}', { params: { id }, query: { wait: 20 } })
  await api.call('POST /v1/ships', { body: { plan: id } })
  await api.call('POST /v1/ships/{id}/cancel', { params: { id } })
  await api.call('GET /v1/ships/{id}', { params: { id }, query: { wait: 20 } })
  return { params: { plans: id, ships: id }, bodies: { 'POST /v1/plans': body, 'POST /v1/ships': { plan: id } } }
}
