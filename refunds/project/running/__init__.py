"""The long-running processes.

serve
  web      waitress, in each of several processes
  worker   the dispatcher's threads, which send and resolve refunds
    jobs   puts each background job in the queue when it is due
      django-q2's cluster, which runs them
"""
