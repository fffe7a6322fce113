import type { AgentOptions } from "../agent/api.ts";
import { findMoved } from "../agent/moved.ts";
import { openProject } from "../agent/project.ts";
import { providerOf } from "../kernel/model.ts";
import { readDetails } from "../kernel/session/details.ts";
import { findSession } from "../kernel/session/store.ts";

/** A session goes on with the model that it had and what was given for it, unless the command line says otherwise. */
export async function withSessionModel(options: AgentOptions): Promise<AgentOptions> {
  const { resume } = options.session ?? {};
  if (resume === undefined || options.model || options.baseUrl) return options;
  const { paths, settings } = await openProject(options);
  const { projectDir, id } = findMoved(paths, resume) ?? { ...paths, id: findSession(paths, resume) };
  const stored = readDetails(projectDir, id);
  const { model, baseUrl } = stored;
  if (!model) return options;
  // An address in settings was put there for the model in settings, and must not get another provider's key.
  const isForAnother = settings.baseUrl && !baseUrl && providerOf(settings.model) !== providerOf(model);
  if (isForAnother) return options;
  const { contextWindow = stored.contextWindow, thinking = stored.thinking } = options;
  return { ...options, model, baseUrl, contextWindow, thinking };
}
