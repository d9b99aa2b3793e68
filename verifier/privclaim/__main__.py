from privclaim.cli.main import main

main(prog_name="privclaim")
