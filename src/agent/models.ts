import type { Paths } from "../host/paths.ts";
import type { Progress } from "../kernel/event.ts";
import type { Model } from "../kernel/model.ts";
import type { Keys } from "../models/keys.ts";
import { type ModelChoice, resolveModel } from "../models/resolve.ts";
import type { Settings } from "../settings/schema.ts";
import { ConfigError } from "../util/errors.ts";

export interface ModelsNeeds {
  paths: Paths;
  settings: Settings;
  keys: Keys;
  emit(progress: Progress): void;
}

/** The model that an agent is on, and the way to others. */
export interface Models {
  current(): Model;
  /** Another one beside it, which the caller closes. */
  open(id: string): Promise<Model>;
  /** If the new choice cannot be used, the old one stays. */
  switchTo(changes: Partial<Choice>): Promise<void>;
}

type Choice = ModelChoice & { apiKey: string | undefined };

export async function openModels(needs: ModelsNeeds, apiKey: string | undefined): Promise<Models> {
  const { model: id, baseUrl, contextWindow, thinking, maxCost } = needs.settings;
  let choice: Choice = { model: id, baseUrl, contextWindow, thinking, apiKey };
  let model = await open(choice);

  async function open(wanted: Choice): Promise<Model> {
    const opened = await resolveModel({ ...needs, ...wanted });
    if (maxCost === undefined || opened.hasPrice) return opened;
    throw new ConfigError(
      `The price of ${opened.id} is unknown, so a cost limit cannot be kept. Remove the limit, or give the model a price under "providers" in settings.`,
    );
  }

  /** An address, key or window that was given for one provider must not follow the session to another. */
  function choiceAfter(changes: Partial<Choice>): Choice {
    const stays = providerOf(changes.model ?? model.id) === providerOf(model.id);
    const kept: Partial<Choice> = stays ? choice : { thinking: choice.thinking };
    return { ...kept, model: model.id, ...changes, apiKey: changes.apiKey ?? kept.apiKey };
  }

  return {
    current: () => model,
    open: (other) => open(choiceAfter({ model: other })),
    async switchTo(changes) {
      const [next, previous] = [choiceAfter(changes), model];
      model = await open(next);
      choice = next;
      await previous.close?.();
    },
  };
}

function providerOf(model: string): string | undefined {
  return model.split("/")[0];
}
