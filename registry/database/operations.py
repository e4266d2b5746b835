"""Operations for migrations."""

from django.db.migrations import SeparateDatabaseAndState
from django.db.migrations.state import ProjectState


class AdoptModel(SeparateDatabaseAndState):
    """Takes over another app's model, with the foreign keys that point to it. Its table stays as it is."""

    def __init__(self, old_app: str, name: str) -> None:
        super().__init__()
        self.old_app, self.name = old_app, name.lower()

    def state_forwards(self, app_label: str, state: ProjectState) -> None:
        model = state.models[self.old_app, self.name].clone()
        model.app_label, model.options["db_table"] = app_label, f"{self.old_app}_{self.name}"
        state.add_model(model)
        for (app, name), other in state.models.items():
            for key, field in other.fields.items():
                if field.remote_field and field.remote_field.model == f"{self.old_app}.{self.name}":
                    moved = field.clone()
                    moved.remote_field.model = f"{app_label}.{self.name}"
                    state.alter_field(app, name, key, moved, preserve_default=True)
        state.remove_model(self.old_app, self.name)
