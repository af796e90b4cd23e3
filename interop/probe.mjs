// A plugin that puts questions to the host's own session storage, saves the answers, and ends the host.
import { readFile, writeFile } from 'node:fs/promises'
import { Context } from '@deepseek-ai/cordis'
import { imageOffloadProjection } from '@deepseek-ai/dsh-compaction-image-offload/projection'
import { Session, SessionStore, interruptedTurnClosers } from '@deepseek-ai/dsh-session'
import * as storagePlugin from '@deepseek-ai/dsh-session-persistence-jsonl'

/** @typedef {{root: string, compression: 'zstd' | 'none', id?: string}} Question Without an id, it asks for the list. */

export const name = 'probe'

/**
 * @param {unknown} _context
 * @param {{questions: string, answers: string}} files
 */
export function apply(_context, files) {
  answerAll(files)
    .catch(error => console.error(error))
    .finally(() => process.exit())
}

/** @param {{questions: string, answers: string}} files */
async function answerAll(files) {
  const storages = new Map()
  const answers = []
  for (const question of JSON.parse(await readFile(files.questions, 'utf8'))) {
    if (!storages.has(question.root)) storages.set(question.root, await mount(question))
    const storage = storages.get(question.root)
    const start = performance.now()
    const answer = await (question.id ? load(storage, question.id) : list(storage)).catch(error => ({ error: `${error}` }))
    answers.push({ ...answer, seconds: (performance.now() - start) / 1000, peak: process.resourceUsage().maxRSS * 1024 })
  }
  await writeFile(files.answers, JSON.stringify(answers))
}

/** @param {Question} question */
async function mount({ root, compression }) {
  const context = new Context()
  await context.plugin(SessionStore)
  await context.plugin(storagePlugin, { root, compression })
  return context.get('sessionPersistence')
}

/** @param {any} storage */
async function list(storage) {
  return { ids: (await storage.list()).map(entry => entry.header.id) }
}

/**
 * What a resume does before it starts an agent.
 * @param {any} storage
 * @param {string} id
 */
async function load(storage, id) {
  const log = await storage.open(id, 'read')
  try {
    const stored = await log.read()
    const closed = stored.events.concat(interruptedTurnClosers(stored.events))
    Session.fromRestore(id, closed, { ...log.header }, log.inheritedEventCount, stored.eventState, [imageOffloadProjection])
    return { events: stored.events.length }
  } finally {
    await log.close()
  }
}
