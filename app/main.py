from cellcomb_app.page import build_page

build_page().servable()
