"""`panel serve app` calls this before it takes any request."""

from cellcomb_app.page import prepare_server


def on_server_loaded(server_context: object) -> None:
    prepare_server()
