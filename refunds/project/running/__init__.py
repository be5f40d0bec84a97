"""The long-running processes.

serve
  web      waitress, in each of several processes
  worker   the dispatcher's threads, which send and resolve refunds
    jobs   django-q2's cluster: a sentinel, a pusher, a monitor and three processes for tasks
"""
