"""The planner that holds values. It evaluates the configuration again for each scenario."""

import dataclasses

from tfknot.planning.evidence import gather
from tfknot.planning.planner import Planner, plan_of_base
from tfknot.planning.prediction.predictor import PlanPredictor
from tfknot.planning.result import PlanResult
from tfknot.planning.scenario import Scenario
from tfknot.readers.configuration.loader import LoadedConfiguration


@dataclasses.dataclass(eq=False, repr=False)
class PredictingPlanner(Planner):
    """Predicts each scenario from a state and a configuration. Once its budget is spent, it adjusts earlier plans."""

    predictor: PlanPredictor
    has_values = True

    def _plan(self, scenario: Scenario) -> PlanResult:
        if scenario.base:
            return plan_of_base(self.predictor.base_artifact)
        if scenario.dependents:
            # The values show what happens to dependents, so nothing is assumed.
            return self.plan(dataclasses.replace(scenario, dependents=None))
        if scenario.engine is None and self.budget.plans > 0:
            text = self.editor.text(scenario.edits) if self.editor and scenario.edits else None
            if text or not scenario.edits:
                self.budget.plans -= 1
                return predicted(self.predictor, scenario, text)
        return super()._plan(scenario)

    def _after(self, result: PlanResult) -> Planner:
        if result.plan is None or result.keeps_actions:
            return super()._after(result)
        text = self.editor.text(result.scenario.edits) if self.editor and result.scenario.edits else None
        # A fix has only a few steps, and one that was begun is worth finishing, so the later ones are free.
        return PredictingPlanner(self.predictor.after(result.scenario, text), editor=self.editor)


def predicted(predictor: PlanPredictor, scenario: Scenario, edited: LoadedConfiguration | None = None) -> PlanResult:
    """`edited` is the configuration with the scenario's edits made."""
    given = (edited or predictor.loaded).configuration if scenario.cut else None
    return PlanResult.of_plan(gather(predictor.predict(scenario, edited), is_proposed=True, given=given), scenario)
