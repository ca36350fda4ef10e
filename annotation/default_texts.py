"""The default instructions and debrief of a new study."""

INSTRUCTIONS = """\
You will see one face at a time, with a few questions about how it looks to you. \
There are no right answers: we want your own first impression.

Please turn off night mode or any colour filter on your screen, because they change how skin looks."""

DEBRIEF = """\
Thank you. Your ratings help us to test whether a computer model treats some faces differently from others. \
They describe how a face is perceived, not who the person is."""
