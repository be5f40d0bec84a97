from refunds.project.cli import main

main()
