FROM python:3.13-slim
COPY . /source
RUN pip install --no-cache-dir "/source[postgresql]" && rm -r /source && useradd --create-home monitor
USER monitor
WORKDIR /home/monitor
ENV PYTHONUNBUFFERED=1
EXPOSE 8000
ENTRYPOINT ["monitor"]
CMD ["serve", "--host", "0.0.0.0", "--no-link"]
