title: SGD as a Markov chain
author: the contributors to SGD as a Markov chain
copyright: "2026"
only_build_toc_files: true
exclude_patterns:
  [_build, build, dist, .*, "*.egg-info", "**.ipynb_checkpoints", README.md, "*.ipynb",
   CHANGELOG.md, benchmarks, chapters/sheets, docs, sgdlib, tests, tools]

execute:
  execute_notebooks: cache
  timeout: 600
  stderr_output: error

parse:
  myst_enable_extensions: [dollarmath, colon_fence]

# The launch buttons need the address of a public repository: see docs/publishing.md.
launch_buttons:
  colab_url: ""
  binderhub_url: ""

html:
  extra_footer: >-
    An independent companion to Simone Maria Giancola's <i>A Lecture on SGD and Markov Chains</i>
    (2024), after Dieuleveut, Durmus and Bach (2020).

latex:
  latex_engine: xelatex
  use_jupyterbook_latex: false  # it would number the chapters again: _ext/pdf takes its place
  latex_documents: {targetname: book.tex}

sphinx:
  recursive_update: true
  extra_extensions: [sphinx.ext.autodoc, sphinx-mathjax-offline]
  local_extensions:
    api: _ext
    download: _ext
    execution: _ext
    figures: _ext
    folding: _ext
    links: _ext
    numbering: _ext
    opening: _ext
    pdf: _ext
    phone: _ext
    playground: _ext
    punctuation: _ext
    search: _ext
    theme: _ext
  config:
    autodoc_member_order: bysource
    autodoc_preserve_defaults: true
    autodoc_typehints: none
    copybutton_prompt_is_regexp: true  # an example is copied without its prompts and outputs
    copybutton_prompt_text: '>>> |\.\.\.(?: |$)'
    html_context: {default_mode: auto}
    html_theme_options:
      navbar_persistent: []
      pygments_dark_style: github-dark-high-contrast
      pygments_light_style: a11y-high-contrast-light
      use_fullscreen_button: false
    math_numfig: false
    mathjax3_config:
      chtml: {matchFontHeight: false}  # the text has the same face, so the same size
    nb_execution_raise_on_error: true
    nb_merge_streams: true
