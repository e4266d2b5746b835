"""Operations for migrations."""

from django.db.migrations import SeparateDatabaseAndState
from django.db.migrations.state import ProjectState


class AdoptModel(SeparateDatabaseAndState):
    """Takes over another app's model, to which no foreign key may point. Its table stays as it is."""

    def __init__(self, old_app: str, name: str) -> None:
        super().__init__()
        self.old_app, self.name = old_app, name.lower()

    def state_forwards(self, app_label: str, state: ProjectState) -> None:
        model = state.models[self.old_app, self.name].clone()
        model.app_label, model.options["db_table"] = app_label, f"{self.old_app}_{self.name}"
        state.remove_model(self.old_app, self.name)
        state.add_model(model)
