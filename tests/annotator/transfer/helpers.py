from annotator.raters.selection import select_episodes


def select_keys(project, where=""):
    return [project.episodes.get(pk=pk).key for pk in select_episodes(project, where).ids]
