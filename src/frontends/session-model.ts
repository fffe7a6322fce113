import type { AgentOptions } from "../agent/api.ts";
import { openProject } from "../agent/project.ts";
import { readDetails } from "../kernel/session/details.ts";
import { findSession } from "../kernel/session/store.ts";

/** A session goes on with the model and address that it had, unless the command line names others. */
export async function withSessionModel(options: AgentOptions): Promise<AgentOptions> {
  const { resume } = options.session ?? {};
  if (resume === undefined || options.model || options.baseUrl) return options;
  const { paths, settings } = await openProject(options);
  const { model, baseUrl } = readDetails(paths.projectDir, findSession(paths, resume));
  if (!model) return options;
  // An address in settings was put there for the model in settings, and must not get another provider's key.
  const isForAnother = settings.baseUrl && !baseUrl && settings.model?.split("/")[0] !== model.split("/")[0];
  return isForAnother ? options : { ...options, model, baseUrl };
}
