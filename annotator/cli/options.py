"""Options shared by several commands."""

from typing import Annotated

import typer

ProjectName = Annotated[str, typer.Option("--project", metavar="NAME", help="The workspace.")]
Where = Annotated[
    str, typer.Option("--where", metavar="FILTER", help="Such as 'native:fail domain:airline'.")
]
AssumeYes = Annotated[bool, typer.Option("--yes", "-y", help="Don't ask before spending money.")]
