"""MLflow's own web app, with one script added to its page, so that a sweep's view outlasts a reload or Back.

MLflow 3.18 applies a shared view only while the address holds no search terms, and then writes those terms into it.
"""

from pathlib import Path
from typing import Any

NAME = "raybias"
_SCRIPT = """<script>
function forgetSearchTerms() {
  const [path, query] = location.hash.split("?"), terms = new URLSearchParams(query);
  if (!terms.has("viewStateShareKey")) return;
  const own = "searchFilter orderByKey orderByAsc startTime lifecycleFilter modelVersionFilter datasetsFilter";
  for (const term of own.split(" ")) terms.delete(term);
  history.replaceState(history.state, "", `${path}?${terms}`);
}
forgetSearchTerms();
addEventListener("popstate", forgetSearchTerms);
</script>"""


def create_app() -> Any:
    from mlflow.server import app as pages
    from mlflow.server.fastapi_app import app

    page = Path(pages.static_folder, "index.html").read_text("utf-8").replace("<head>", f"<head>{_SCRIPT}", 1)
    pages.view_functions["serve"] = lambda: page
    return app


def register_in(folder: Path) -> None:
    """`mlflow server --app-name` finds an app by its entry point. One in a folder on the path needs no installing."""
    (package := folder / "raybias_ui-0.dist-info").mkdir()
    (package / "METADATA").write_text("Name: raybias-ui\nVersion: 0\n")
    (package / "entry_points.txt").write_text(f"[mlflow.app]\n{NAME} = {__name__}:{create_app.__name__}\n")
